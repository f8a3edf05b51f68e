#include "stall/track/job_filter.h"

#include <algorithm>

#include "base/maps.h"
#include "base/text.h"
#include "frame/identity.h"

namespace whystall {
namespace {

constexpr std::string_view kCgroupMount = "/sys/fs/cgroup/";

// The path may be a directory, with or without a v1 controller's name in it.
bool is_in_cgroup(const CgroupPaths& cgroups, std::string_view chosen) {
  if (chosen.empty()) return false;
  const bool is_directory = chosen.starts_with(kCgroupMount);
  if (is_directory) chosen.remove_prefix(kCgroupMount.size());
  std::vector<std::string> readings(is_directory ? 2 : 1);
  for (const std::string_view name : split(chosen, "/")) {
    if (is_directory && !readings[0].empty()) readings[1] += "/" + std::string(name);
    readings[0] += "/" + std::string(name);
  }
  if (readings.back().empty() && is_directory) readings.pop_back();
  return std::ranges::any_of(readings, [&](const std::string& ancestor) {
    return std::ranges::any_of(
        std::array{&cgroups.cpu, &cgroups.memory, &cgroups.io, &cgroups.unified},
        [&](const std::string* path) { return is_within(*path, ancestor); });
  });
}

// The kernel names only those that it does not watch.
void count_as_rivals(const std::set<Tid>& kept, Frame& frame) {
  std::map<Tid, bool> wants_cpu;
  for (const Slice& slice : frame.unfinished) wants_cpu[slice.tid] = slice.waits.empty();
  for (const ThreadSample& thread : frame.threads) {
    if (kept.contains(thread.tid) || !value_in(wants_cpu, thread.tid)) continue;
    CpuRival& rival = frame.node.cpu_rivals[thread.pid];
    if (rival.sightings++ == 0) rival.name = thread.name;
  }
}

}  // namespace

bool JobFilter::is_named(const ThreadSample& thread) const {
  const auto is_chosen = [](const auto& chosen, const auto& value) {
    return std::ranges::find(chosen, value) != chosen.end();
  };
  for (const Pid id : {thread.tid, thread.parent_pid}) {
    if (is_chosen(selection_.pids, id) || is_chosen(selection_.jobs, process_tree_id(id)))
      return true;
  }
  const ProcessFacts* facts = thread.tid == thread.pid ? find_in(facts_, thread.pid) : nullptr;
  if (!facts) return false;
  const auto job = selection_.jobs.empty() ? std::nullopt : identify_job(*facts);
  if (job && (is_chosen(selection_.jobs, job->id) ||
              (!job->hpc_job.empty() && is_chosen(selection_.jobs, job->hpc_job)))) {
    return true;
  }
  return std::ranges::any_of(selection_.cgroups, [&](const std::string& cgroup) {
    return is_in_cgroup(facts->cgroups, cgroup);
  });
}

void JobFilter::admit(Frame& frame) {
  for (const auto& [pid, facts] : frame.processes) facts_[pid] = facts;
  std::set<Pid> present;
  for (const ThreadSample* thread : threads_by_age(frame)) {
    present.insert(thread->pid);
    if (admitted_.contains(thread->pid)) continue;
    if (!admitted_.contains(thread->parent_pid) && !is_named(*thread)) continue;
    admitted_.insert(thread->pid);
    has_matched_ = true;
    if (const ProcessFacts* facts = find_in(facts_, thread->pid))
      frame.processes[thread->pid] = *facts;
  }
  std::erase_if(admitted_, [&](Pid pid) { return !present.contains(pid); });
  std::erase_if(facts_, [&](const auto& entry) { return !present.contains(entry.first); });
}

void JobFilter::apply(Frame& frame) {
  if (selection_.empty()) return;
  admit(frame);
  std::set<Tid> kept;
  for (const ThreadSample& thread : frame.threads) {
    if (admitted_.contains(thread.pid)) kept.insert(thread.tid);
  }
  count_as_rivals(kept, frame);
  for (auto& [pid, rival] : frame.node.cpu_rivals) {
    if (const ProcessFacts* facts = find_in(facts_, pid)) rival.cgroup = facts->cgroups.cpu;
  }

  const auto is_of_another_thread = [&](const auto& item) { return !kept.contains(item.tid); };
  std::erase_if(frame.threads, is_of_another_thread);
  std::erase_if(frame.slices, is_of_another_thread);
  std::erase_if(frame.unfinished, is_of_another_thread);
  const auto is_of_another = [&](const auto& entry) { return !admitted_.contains(entry.first); };
  std::erase_if(frame.processes, is_of_another);
  std::erase_if(frame.node.gpu.probes, is_of_another);
  std::erase_if(frame.node.gpu.calls,
                [&](const auto& entry) { return !admitted_.contains(entry.second.pid); });
}

}  // namespace whystall
