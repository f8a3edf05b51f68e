#include "collect/jobs/selector.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "frame/matching.h"
#include "host/fields.h"
#include "host/pods.h"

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

Failure no_such_process(Pid pid) {
  return fail(ErrorKind::bad_input, fmt::format("there is no process with PID {}", pid),
              "use the PID that it has here, not the one inside its container: pgrep -af python");
}

}  // namespace

std::map<std::string, std::set<Pid>> Selector::processes_by_job(InvocationReader& invocations,
                                                                Nanos deadline) const {
  std::map<std::string, std::set<Pid>> jobs;
  if (selection_.jobs.empty()) return jobs;
  std::vector<std::vector<Pid>> turns(1);
  for (const DirectoryEntry& entry : list_directory(directories_.proc)) {
    if (turns.back().size() == kProcessesInTurn) turns.emplace_back();
    if (const auto pid = parse_number<Pid>(entry.name)) turns.back().push_back(*pid);
  }
  std::map<std::string, Pod> pods;
  for (const std::vector<Pid>& pids : turns) {
    if (monotonic_now() >= deadline) break;
    auto all_facts = invocations.read(pids);
    for (const Pid pid : pids) {
      ProcessFacts& facts = all_facts[pid];
      facts.cgroups = cgroups_.of_process(pid, directories_);
      const CgroupIdentity cgroup = identify_cgroups(facts.cgroups);
      const auto [pod, is_new] = pods.try_emplace(cgroup.pod_uid);
      if (is_new) pod->second = find_pod(cgroup, directories_);
      facts.pod = pod->second;
      for (const std::string& job : selected_jobs_of(selection_, pid, &facts))
        jobs[job].insert(pid);
    }
  }
  return jobs;
}

Result<> Selector::check_pids() const {
  for (const Pid pid : selection_.pids) {
    if (!process_of(pid, directories_)) return no_such_process(pid);
  }
  return {};
}

Found Selector::search(InvocationReader& invocations, Nanos deadline) const {
  Found found;
  const auto miss = [&](Failure why) {
    if (found.all_matched) found.all_matched = std::move(why);
  };
  for (const Pid id : selection_.pids) {
    const auto pid = process_of(id, directories_);
    pid ? void(found.processes.insert(*pid)) : miss(no_such_process(id));
  }
  for (const std::string& cgroup : selection_.cgroups) {
    if (monotonic_now() >= deadline) break;
    if (const auto pids = cgroup.empty() ? std::nullopt : cgroups_.members(cgroup, deadline)) {
      found.processes.insert(pids->begin(), pids->end());
    } else {
      miss(fail(ErrorKind::bad_input, fmt::format("there is no cgroup '{}'", cgroup),
                "give a directory under /sys/fs/cgroup, or a path from /proc/PID/cgroup"));
    }
  }
  const auto jobs = processes_by_job(invocations, deadline);
  for (const auto& [job, pids] : jobs) found.processes.insert(pids.begin(), pids.end());
  for (const std::string& job : selection_.jobs) {
    if (jobs.contains(job)) continue;
    miss(fail(ErrorKind::bad_input, fmt::format("no process here belongs to job '{}'", job),
              "give a Slurm job number, or an ID as whystall diagnose prints it"));
  }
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
      const std::string status = read_or_empty(directories_.of_process(pid, "status"));
      pid = static_cast<Pid>(keyed_number(status, "PPid:").value_or(0));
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
