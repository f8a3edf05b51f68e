#include "collect/jobs/selector.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "frame/job_names.h"
#include "frame/matching.h"
#include "host/fields.h"
#include "host/pods.h"
#include "host/slurm_jobs.h"

namespace whystall {
namespace {

// Processes join cgroups and jobs later, so the search is repeated. That for jobs costs more, since
// it reads every process's environment.
constexpr Nanos kCgroupSearchInterval = 2 * kSecond;
constexpr Nanos kJobSearchInterval = 10 * kSecond;
// A search looks at its deadline after reading this many processes.
constexpr std::size_t kProcessesInTurn = 512;

// top and ps also show thread IDs, and people paste those.
std::optional<Pid> process_of(Pid id, const HostDirectories& directories) {
  const auto pid = keyed_number(read_or_empty(directories.of_process(id, "status")), "Tgid:");
  return pid ? std::optional(static_cast<Pid>(*pid)) : std::nullopt;
}

Failure no_such_process(Pid pid, bool is_for_owner) {
  return fail(ErrorKind::bad_input,
              fmt::format("{} no process with PID {}", is_for_owner ? "you have" : "there is", pid),
              "use the PID that it has here, not the one inside its container: pgrep -af python");
}

Failure no_such_cgroup(const std::string& cgroup, bool is_for_owner) {
  return fail(ErrorKind::bad_input,
              fmt::format("{} cgroup '{}'", is_for_owner ? "you have no process in" : "there is no",
                          cgroup),
              "give a directory under /sys/fs/cgroup, or a path from /proc/PID/cgroup");
}

Failure no_such_job(const std::string& job, bool is_for_owner) {
  return fail(ErrorKind::bad_input,
              fmt::format("no process {} belongs to job '{}'",
                          is_for_owner ? "of yours here" : "here", job),
              "run this on a node of the job, and name it as squeue or kubectl does; for one that "
              "has ended, add --last");
}

}  // namespace

void Selector::confine_to(Owner owner, std::set<Pid> watched) {
  owner_ = std::move(owner);
  owners_watched_ = std::move(watched);
}

void Selector::read_processes(InvocationReader& invocations, Nanos deadline,
                              const Visit& visit) const {
  std::vector<std::vector<Pid>> turns(1);
  for (const DirectoryEntry& entry : list_directory(directories_.proc)) {
    if (turns.back().size() == kProcessesInTurn) turns.emplace_back();
    if (const auto pid = parse_number<Pid>(entry.name)) turns.back().push_back(*pid);
  }
  std::map<std::string, Pod> pods;
  SlurmJobs slurm_jobs(directories_, cgroups_);
  for (std::vector<Pid>& pids : turns) {
    if (monotonic_now() >= deadline) break;
    std::erase_if(pids, [&](Pid pid) {
      return owner_ && !owners_watched_.contains(pid) &&
             real_user_of(pid, directories_) != owner_->user;
    });
    auto all_facts = invocations.read(pids);
    for (const Pid pid : pids) {
      ProcessFacts& facts = all_facts[pid];
      facts.cgroups = cgroups_.of_process(pid, directories_);
      const CgroupIdentity cgroup = identify_cgroups(facts.cgroups);
      const auto [pod, is_new] = pods.try_emplace(cgroup.pod_uid + cgroup.container_id);
      if (is_new) pod->second = find_pod(cgroup, directories_);
      facts.pod = pod->second;
      if (owner_ && realm_of(cgroup, facts.pod) != owner_->realm) continue;
      slurm_jobs.complete(pid, facts, invocations);
      visit(pid, facts);
    }
  }
}

Result<> Selector::check_pids() const {
  for (const Pid pid : selection_.pids) {
    if (!process_of(pid, directories_)) return no_such_process(pid, false);
  }
  return {};
}

Result<> Selector::settle(InvocationReader& invocations) {
  Found found = search(invocations);
  selection_.jobs = std::move(found.jobs);
  return found.all_matched;
}

// An owner gets the same answer for what is another's as for what does not exist.
Found Selector::search(InvocationReader& invocations, Nanos deadline) const {
  Found found{.jobs = selection_.jobs};
  const auto miss = [&](Failure why) {
    if (found.all_matched) found.all_matched = std::move(why);
  };
  std::set<Pid> visible;
  std::set<std::string> found_jobs;
  std::set<std::string> found_cgroups;
  NameChoice choice(selection_.jobs);
  const auto visit = [&](Pid pid, ProcessFacts& facts) {
    visible.insert(pid);
    for (const std::string& cgroup : selection_.cgroups) {
      if (!owner_ || !is_selected({.cgroups = {cgroup}}, pid, &facts)) continue;
      found_cgroups.insert(cgroup);
      found.processes.insert(pid);
    }
    const std::vector<std::string> jobs = selected_jobs_of(selection_, pid, &facts);
    if (jobs.empty()) return;
    found_jobs.insert(jobs.begin(), jobs.end());
    found.processes.insert(pid);
    facts.user = real_user_of(pid, directories_);
    facts.user_name = user_names_.name_of(*facts.user);
    if (const auto job = identify_job(facts)) choice.consider(*job, part_of(facts));
  };
  if (owner_ || !selection_.jobs.empty()) read_processes(invocations, deadline, visit);

  for (const Pid id : selection_.pids) {
    const auto pid = process_of(id, directories_);
    const bool is_there = pid && (!owner_ || visible.contains(*pid));
    is_there ? void(found.processes.insert(*pid)) : miss(no_such_process(id, owner_.has_value()));
  }
  for (const std::string& cgroup : selection_.cgroups) {
    if (monotonic_now() >= deadline) break;
    const auto pids = owner_ || cgroup.empty() ? std::nullopt : cgroups_.members(cgroup, deadline);
    if (pids) found.processes.insert(pids->begin(), pids->end());
    if (!pids && !found_cgroups.contains(cgroup)) miss(no_such_cgroup(cgroup, owner_.has_value()));
  }
  for (const std::string& job : selection_.jobs) {
    if (!found_jobs.contains(job)) miss(no_such_job(job, owner_.has_value()));
  }
  auto exact = choice.exact_names();
  exact ? void(found.jobs = std::move(*exact)) : miss(Failure(exact.error()));
  return found;
}

Nanos Selector::search_interval() const {
  return selection_.jobs.empty() ? kCgroupSearchInterval : kJobSearchInterval;
}

std::set<Pid> Selector::descendants_among(std::set<Pid> pids, const std::set<Pid>& roots) const {
  constexpr int kMostAncestors = 32;  // as far as bpf/sched.bpf.c looks
  std::erase_if(pids, [&](Pid pid) {
    for (int step = 0; step < kMostAncestors && pid != 0 && !roots.empty(); ++step) {
      if (roots.contains(pid)) return false;
      pid = parent_of(pid, directories_);
    }
    return true;
  });
  return pids;
}

std::set<Pid> Selector::select_cgroups(std::vector<std::string> directories,
                                       const std::set<Pid>& watched) {
  std::set<Pid> members;
  for (const std::string& cgroup : selection_.cgroups) {
    if (std::ranges::find(directories, cgroup) != directories.end()) continue;
    if (const auto pids = cgroups_.members(cgroup)) members.insert(pids->begin(), pids->end());
  }
  selection_.cgroups = std::move(directories);
  next_search_ = 0;
  std::set<Pid> dropped = descendants_among(watched, members);
  for (const Pid pid : chosen_by_pid_) dropped.erase(pid);
  return dropped;
}

std::set<Pid> Selector::find(Nanos now, InvocationReader& invocations) {
  std::set<Pid> found;
  // Only once: later the number may be another process's.
  for (const Pid id : std::exchange(selection_.pids, {})) {
    if (const auto pid = process_of(id, directories_)) found.insert(*pid);
  }
  chosen_by_pid_.insert(found.begin(), found.end());
  if (now < next_search_) return found;
  next_search_ = now + search_interval();
  found.merge(search(invocations).processes);
  return found;
}

}  // namespace whystall
