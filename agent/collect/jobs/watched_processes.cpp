#include "collect/jobs/watched_processes.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/maps.h"
#include "frame/identity.h"
#include "host/cpus.h"
#include "host/pods.h"

namespace whystall {
namespace {

// Processes are moved between cgroups and CPUs now and then.
constexpr Nanos kRefreshInterval = 3 * kSecond;
// Reading a process's cgroups takes a global lock. A child is seldom moved without its parent, so
// while the two are in the same cgroups the child's are read less often.
constexpr Nanos kBesideParentInterval = 30 * kSecond;

// One thread stands for each process, with parents before their children.
std::vector<const ThreadSample*> leaders_by_age(const Frame& frame) {
  std::map<Pid, const ThreadSample*> by_pid;
  for (const ThreadSample& thread : frame.threads) {
    if (thread.tid == thread.pid) by_pid[thread.pid] = &thread;
  }
  std::vector<const ThreadSample*> leaders;
  leaders.reserve(by_pid.size());
  for (const auto& [pid, thread] : by_pid) leaders.push_back(thread);
  std::ranges::stable_sort(leaders, {}, &ThreadSample::started);
  return leaders;
}

}  // namespace

void WatchedProcesses::refresh_placement(Pid pid, bool with_cgroups, ProcessFacts& facts) {
  const CgroupPaths cgroups = with_cgroups ? layout_.of_process(pid, directories_) : facts.cgroups;
  auto cpus = allowed_cpus(pid);
  if (cpus.empty()) return;  // it has just gone
  facts.cpus = std::move(cpus);
  struct stat mounts {};
  if (with_cgroups && ::stat(directories_.of_process(pid, "ns/mnt").c_str(), &mounts) == 0) {
    MountNamespace& number = mount_namespaces_[{mounts.st_ino, cgroups.unified + cgroups.memory}];
    if (number == kHostMounts) number = ++last_mount_namespace_;
    facts.mount_namespace = number;
  }
  struct stat network {};
  if (with_cgroups && ::stat(directories_.of_process(pid, "ns/net").c_str(), &network) == 0)
    facts.network_namespace = static_cast<Netns>(network.st_ino);
  if (cgroups == facts.cgroups) return;
  facts.cgroups = cgroups;
  facts.pod = find_pod(identify_cgroups(cgroups), directories_);
}

// A process that names no job stays in the one that it was in, or else goes with its parent.
Claimant WatchedProcesses::claimant_of(const ThreadSample& leader,
                                       const ProcessFacts& facts) const {
  if (const auto identity = identify_job(facts)) return {leader.user, identity->id};
  const Claimant* elder = find_in(claimants_, leader.pid);
  if (!elder) elder = find_in(claimants_, leader.parent_pid);
  if (elder && elder->user == leader.user) return *elder;
  return {leader.user, process_tree_id(leader.pid)};
}

void WatchedProcesses::collect(const std::set<Pid>& gpu_holders, InvocationReader& invocations,
                               Frame& frame) {
  const auto leaders = leaders_by_age(frame);
  std::set<Pid> present;
  std::vector<Pid> unread;
  for (const ThreadSample* leader : leaders) {
    present.insert(leader->pid);
    Known& known = known_[leader->pid];
    if (known.started != leader->started) claimants_.erase(leader->pid);
    if (known.started != leader->started || known.exec_count != leader->exec_count) {
      known = {.started = leader->started, .exec_count = leader->exec_count, .facts = {}};
    }
    known.is_outsider = leader->is_outsider();
    const bool inherits = leader->forked && present.contains(leader->parent_pid);
    if (!known.has_invocation && !inherits && !leader->exited) unread.push_back(leader->pid);
  }
  const auto invoked = invocations.read(unread);

  for (const ThreadSample* leader : leaders) {
    Known& known = known_[leader->pid];
    const bool inherits = !known.has_invocation && leader->forked &&
                          present.contains(leader->parent_pid) &&
                          known_[leader->parent_pid].has_invocation;
    const ProcessFacts* source =
        inherits ? &known_[leader->parent_pid].facts : find_in(invoked, leader->pid);
    if (!source && frame.time < known.next_refresh) continue;

    ProcessFacts facts = source ? *source : known.facts;
    const Known* parent = find_in(known_, leader->parent_pid);
    const bool with_cgroups = source || !parent || parent->facts.cgroups != facts.cgroups ||
                              frame.time >= known.next_cgroups;
    if (with_cgroups) known.next_cgroups = frame.time + kBesideParentInterval;
    if (!leader->exited) refresh_placement(leader->pid, with_cgroups, facts);
    if (!leader->exited && (source || facts.cgroups != known.facts.cgroups))
      slurm_jobs_.complete(leader->pid, facts, invocations);
    facts.holds_gpu = gpu_holders.contains(leader->pid);
    facts.user = leader->user;
    facts.user_name = user_names_.name_of(leader->user);
    if (facts != known.facts) {
      frame.processes[leader->pid] = facts;
      claimants_[leader->pid] = claimant_of(*leader, facts);
    }
    known.facts = std::move(facts);
    known.has_invocation |= source != nullptr;
    known.next_refresh = frame.time + kRefreshInterval;
  }

  present.clear();
  for (const ThreadSample& thread : frame.threads) present.insert(thread.pid);
  const auto is_gone = [&](const auto& entry) { return !present.contains(entry.first); };
  std::erase_if(known_, is_gone);
  std::erase_if(claimants_, is_gone);
  const std::set<MountNamespace> in_use = mount_namespaces();
  std::erase_if(mount_namespaces_, [&](const auto& one) { return !in_use.contains(one.second); });
}

std::set<Pid> WatchedProcesses::watched() const {
  std::set<Pid> pids;
  for (const auto& [pid, known] : known_) {
    if (!known.is_outsider) pids.insert(pids.end(), pid);
  }
  return pids;
}

std::set<Pid> WatchedProcesses::watched_of(const Owner& owner) const {
  std::set<Pid> pids = watched();
  std::erase_if(pids, [&](Pid pid) { return !owner.owns(known_.at(pid).facts); });
  return pids;
}

MountNamespace WatchedProcesses::mount_namespace_of(Pid pid) const {
  const Known* known = find_in(known_, pid);
  return known ? known->facts.mount_namespace.value_or(kHostMounts) : kHostMounts;
}

std::set<MountNamespace> WatchedProcesses::mount_namespaces() const {
  std::set<MountNamespace> all{kHostMounts};
  for (const auto& [pid, known] : known_)
    all.insert(known.facts.mount_namespace.value_or(kHostMounts));
  return all;
}

std::vector<CgroupPaths> WatchedProcesses::cgroups() const {
  std::vector<CgroupPaths> all;
  for (const auto& [pid, known] : known_) {
    if (all.empty() || all.back() != known.facts.cgroups) all.push_back(known.facts.cgroups);
  }
  return all;
}

}  // namespace whystall
