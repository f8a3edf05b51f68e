#include "stall/track/job_filter.h"

#include "base/maps.h"
#include "frame/matching.h"

namespace whystall {
namespace {

// The kernel reports as rivals for a CPU only the threads that it does not watch. Those that the
// filter drops were watched, so they are added here.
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
  const ProcessFacts* facts = thread.tid == thread.pid ? find_in(facts_, thread.pid) : nullptr;
  // A selected parent, such as a shell, need not be in the frames itself.
  return is_selected(selection_, thread.tid, facts) ||
         is_selected(selection_, thread.parent_pid, nullptr);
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
