#include "stall/track/task_table.h"

#include "base/maps.h"

namespace whystall {

void ThreadTime::add(const Slice& slice) {
  ran += slice.ran;
  for (const Wait& wait : slice.waits) {
    if (wait.kind == WaitKind::socket || (is_file_wait(wait.kind) && !is_file_output(wait.kind))) {
      input_waits += wait.slept;
    }
    if (wait.awaits_events()) event_waits += wait.slept;
  }
}

ThreadTime Thread::usage() const {
  ThreadTime total = finished;
  timeline.visit_unfinished([&](const Slice& slice) { total.add(slice); });
  total.input_waits += std::min(total.event_waits, peer_waits);
  return total;
}

void TaskTable::remove_thread(Tid tid) {
  const Pid pid = threads.at(tid).latest.pid;
  threads.erase(tid);
  Process& process = processes.at(pid);
  process.threads.erase(tid);
  if (process.threads.empty()) processes.erase(pid);
}

void TaskTable::add_thread(const ThreadSample& sample, Nanos now) {
  if (const Thread* old = find_in(threads, sample.tid);
      old && (old->latest.started != sample.started || old->latest.pid != sample.pid)) {
    remove_thread(sample.tid);  // the number has been reused
  }
  const auto [entry, added] = threads.try_emplace(sample.tid);
  Thread& thread = entry->second;
  if (added) {
    // The kernel follows the forks of what it already watches; anything else was adopted just now.
    const Thread* maker =
        find_in(threads, sample.tid == sample.pid ? sample.parent_pid : sample.pid);
    const bool followed =
        maker && maker->watched_since <= sample.started && sample.started >= previous_frame_;
    thread.watched_since = followed ? sample.started : now;
    thread.read_chars_before = followed ? 0 : sample.read_chars;
  }
  thread.latest = sample;

  Process& process = processes[sample.pid];
  process.pid = sample.pid;
  process.threads.insert(sample.tid);
  if (sample.tid == sample.pid) process.leader = sample;
}

void TaskTable::add_slice(const Slice& slice) {
  Thread* thread = find_in(threads, slice.tid);
  if (!thread) return;
  thread->timeline.add(slice);
  thread->finished.add(slice);
  for (const Wait& wait : slice.waits) {
    const Thread* waker = wait.kind == WaitKind::thread ? find_in(threads, wait.who) : nullptr;
    if (!waker || wait.count == 0) continue;
    thread->woken_by[wait.who] += wait.slept;
    if (waker->latest.pid == thread->latest.pid) continue;
    Contact& contact = processes.at(waker->latest.pid).woke[thread->latest.pid];
    contact.first = contact.count == 0 ? slice.end : std::min(contact.first, slice.end);
    contact.count += wait.count;
  }
}

void TaskTable::add(const Frame& frame) {
  std::set<Tid> present;
  for (const ThreadSample* sample : threads_by_age(frame)) {
    add_thread(*sample, frame.time);
    present.insert(sample->tid);
  }

  for (auto& [tid, thread] : threads) {
    thread.timeline.drop_unfinished();
    // A thread that has vanished with no exit time had its exit record lost.
    if (!present.contains(tid) && !thread.latest.exited) thread.latest.exited = frame.time;
  }
  for (const auto& [pid, facts] : frame.processes) {
    if (Process* process = find_in(processes, pid)) process->facts = facts;
  }
  for (const Slice& slice : frame.slices) add_slice(slice);
  for (const Slice& slice : frame.unfinished) {
    if (Thread* thread = find_in(threads, slice.tid)) thread->timeline.add_unfinished(slice);
  }
  for (const auto& [key, waited] : frame.node.remote.flows) {
    Thread* thread = find_in(threads, key.owner);
    if (thread) thread->peer_waits = std::max(thread->peer_waits, waited);
  }
  previous_frame_ = frame.time;
}

void TaskTable::drop_before(Nanos time) {
  // A thread's exit can end a wait a moment later, so it is remembered a little longer.
  constexpr Nanos kAfterlife = 2 * kSecond;
  std::vector<Tid> gone;
  for (auto& [tid, thread] : threads) {
    thread.timeline.drop_before(time);
    if (thread.latest.exited && thread.latest.exited + kAfterlife < time) gone.push_back(tid);
  }
  if (gone.empty()) return;
  for (const Tid tid : gone) remove_thread(tid);
  for (auto& [tid, thread] : threads) {
    std::erase_if(thread.woken_by, [&](const auto& e) { return !threads.contains(e.first); });
  }
  for (auto& [pid, process] : processes) {
    std::erase_if(process.woke, [&](const auto& e) { return !processes.contains(e.first); });
  }
}

}  // namespace whystall
