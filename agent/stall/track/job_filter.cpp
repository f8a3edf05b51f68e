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
    if (admitted_.contains(thread->pid) || thread->is_outsider()) continue;
    if (!admitted_.contains(thread->parent_pid) && !is_named(*thread)) continue;
    admitted_.insert(thread->pid);
    has_matched_ = true;
    if (const ProcessFacts* facts = find_in(facts_, thread->pid))
      frame.processes[thread->pid] = *facts;
  }
  std::erase_if(admitted_, [&](Pid pid) { return !present.contains(pid); });
  std::erase_if(outsiders_,
                [&](Pid pid) { return !present.contains(pid) || admitted_.contains(pid); });
  std::erase_if(facts_, [&](const auto& entry) { return !present.contains(entry.first); });
}

// A shared server is also woken by its other clients, so from an outsider the search goes on only
// to processes that are of no job.
void JobFilter::admit_outsiders(Frame& frame) {
  std::map<Tid, const ThreadSample*> by_tid;
  for (const ThreadSample& thread : frame.threads) by_tid[thread.tid] = &thread;
  const auto admit_for = [&](Pid sleeper, const ThreadSample* waker) {
    const bool is_needed = waker && (admitted_.contains(sleeper) ||
                                     (outsiders_.contains(sleeper) && waker->is_outsider()));
    if (!is_needed || admitted_.contains(waker->pid) || !outsiders_.insert(waker->pid).second)
      return;
    if (const ProcessFacts* facts = find_in(facts_, waker->pid))
      frame.processes[waker->pid] = *facts;
  };
  for (const Slice& slice : frame.slices) {
    const ThreadSample* sleeper = value_in(by_tid, slice.tid);
    if (!sleeper) continue;
    for (const Wait& wait : slice.waits) {
      const Tid waker = is_file_wait(wait.kind) ? value_in(frame.node.remote.fuse_daemons, wait.who)
                                                : wait.waker();
      admit_for(sleeper->pid, value_in(by_tid, waker));
    }
  }
}

void JobFilter::apply(Frame& frame) {
  if (selection_.empty()) return;
  admit(frame);
  admit_outsiders(frame);
  std::set<Tid> kept;
  for (const ThreadSample& thread : frame.threads) {
    if (admitted_.contains(thread.pid)) kept.insert(thread.tid);
  }
  if (frame.stacks) frame.stacks = only_of(*frame.stacks, kept, admitted_);
  for (ThreadSample& thread : frame.threads) {
    if (!outsiders_.contains(thread.pid)) continue;
    thread.outside = true;
    kept.insert(thread.tid);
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
  std::erase_if(frame.processes, [&](const auto& entry) {
    return is_of_another(entry) && !outsiders_.contains(entry.first);
  });
  std::erase_if(frame.node.gpu.probes, is_of_another);
  std::erase_if(frame.node.gpu.calls,
                [&](const auto& entry) { return !admitted_.contains(entry.second.pid); });
}

}  // namespace whystall
