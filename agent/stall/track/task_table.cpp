#include "stall/track/task_table.h"

#include "base/maps.h"

namespace whystall {

namespace {

// A server that asks a broker for work waits this long or more, and is sent less than this in all.
// A trainer whose store is that slow is sent far more.
constexpr Nanos kLongPoll = kSecond;
constexpr std::uint64_t kNoData = Traffic::kSmallestSample;

constexpr std::size_t kMostStrangers = 64;  // bounds memory

// Refusals further apart than this are separate runs.
constexpr Nanos kRefusalsApart = 30 * kSecond;

}  // namespace

void ThreadTime::add(const Slice& slice) {
  ran += slice.ran;
  for (const Wait& wait : slice.waits) {
    const bool on_socket = wait.kind == WaitKind::socket && !wait.has(Mark::sends);
    const bool in_events = wait.awaits_events() || (on_socket && (wait.detail & kEventsSite) != 0);
    if (on_socket || in_events || group_of(wait.kind) == WaitGroup::file_input)
      (in_events ? event_waits : input_waits) += wait.slept;
    if ((on_socket || in_events) && wait.longest >= kLongPoll) long_polls += wait.slept;
    if (wait.precedes_writes()) {
      before_writes += wait.slept;
    } else if (is_file_output(wait.kind)) {
      (wait.has(Mark::small_write) ? small_writes : bulk_writes) += wait.slept;
    }
  }
}

void Contact::add(const Wait& wait, Nanos time) {
  first = count == 0 ? time : std::min(first, time);
  count += wait.count;
  slept += wait.slept;
}

ThreadTime Thread::usage() const {
  ThreadTime total = finished;
  timeline.visit_unfinished([&](const Slice& slice) { total.add(slice); });
  total.input_waits += std::min(total.event_waits, peer_waits);
  return total;
}

bool Thread::awaits_work() const {
  if (peer_bytes >= kNoData || code.takes_batches() || code.steps()) return false;
  // A store that died before we looked has sent nothing either, so silence alone proves nothing.
  const ThreadTime time = usage();
  return (peer_bytes > 0 || code.is_python()) && 2 * time.long_polls > time.input_waits;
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
    const bool followed = maker && maker->watched_since <= sample.started &&
                          sample.started >= previous_frame_ &&
                          (sample.tid != sample.pid || !maker->latest.is_outsider());
    thread.watched_since = followed ? sample.started : now;
    thread.read_chars_before = followed ? 0 : sample.read_chars;
  }
  const bool has_new_program = added ? thread.watched_since <= sample.started
                                     : thread.latest.exec_count != sample.exec_count;
  if (has_new_program && !added) {
    thread.code = {};
    thread.steps = {};
  }
  thread.latest = sample;

  Process& process = processes[sample.pid];
  process.pid = sample.pid;
  process.threads.insert(sample.tid);
  process.is_outsider = sample.is_outsider();
  process.has_cuda_context |= sample.name.starts_with("cuda-Evt");
  if (process.has_cuda_context) thread.code.note_gpu();
  if (sample.tid != sample.pid) return;
  process.leader = sample;
  if (has_new_program && process.launched == 0) process.launched = thread.watched_since;
}

void TaskTable::add_slice(const Slice& slice) {
  Thread* thread = find_in(threads, slice.tid);
  if (!thread) return;
  thread->timeline.add(slice);
  thread->finished.add(slice);
  thread->sites.add(slice);
  thread->code.note_faults(slice);
  thread->standstill.add(slice, thread->sites);
  for (const Wait& wait : slice.waits) {
    if (wait.kind == WaitKind::timer) thread->refusals.naps += wait.count;
    Process& process = processes.at(thread->latest.pid);
    if (wait.stranger() != 0 && process.strangers.size() < kMostStrangers)
      process.strangers[wait.stranger()] = slice.end;
    Thread* waker = find_in(threads, wait.waker());
    if (!waker || wait.count == 0 || wait.has(Mark::gil)) continue;
    const Pid from = waker->latest.pid;
    const Pid to = process.pid;
    if (from != to) process.woken_by.insert(from);
    if (wait.kind != WaitKind::thread) continue;
    thread->woken_by[wait.who].add(wait, slice.end);
    waker->sites.note_work();
    if (from != to) processes.at(from).woke[to].add(wait, slice.end);
  }
}

void TaskTable::add_stacks(const Stacks& stacks, const std::map<Pid, Thinning>& thinned) {
  const std::vector<SharedMeaning> meanings = phases_.read(stacks);
  for (std::size_t i = 0; i < meanings.size(); ++i) {
    if (Thread* thread = find_in(threads, stacks.samples[i].tid))
      thread->code.add(stacks.samples[i], meanings[i]);
  }
  for (const Tid tid : std::exchange(clocked_, stacks.clocked)) {
    Thread* thread = find_in(threads, tid);
    if (thread && !clocked_.contains(tid)) thread->steps.note_gap();
  }
  for (const Tid tid : stacks.clocked) {
    Thread* thread = find_in(threads, tid);
    if (!thread) continue;
    thread->is_clocked = true;
    if (stacks.passes) thread->steps.add(value_in(*stacks.passes, tid), thread->code);
    const Thinning thinning = value_in(thinned, thread->latest.pid);
    if (thinning.has_lost_work && thinning.order) thread->steps.note_gap();
  }
  if (stacks.inspections) {
    for (const auto& [tid, inspection] : *stacks.inspections) {
      if (Thread* thread = find_in(threads, tid)) thread->inspection = inspection;
    }
  }
  for (auto& [pid, process] : processes) {
    process.has_stacks |= stacks.read.contains(pid);
    process.why_no_stacks = value_in(stacks.unread, pid);
  }
}

void TaskTable::add_refusals(const RemoteCounters& remote, Nanos now) {
  const auto before = std::exchange(short_replies_, {});
  for (const auto& [id, peer] : remote.peers) {
    if (peer.short_replies() > 0) short_replies_[id] = peer.short_replies();
  }
  if (short_replies_.empty()) return flows_.clear();
  for (const auto& [key, waited] : remote.flows) {
    Thread* thread = find_in(threads, key.owner);
    const std::uint64_t count = value_in(short_replies_, key.peer);
    const std::uint64_t earlier = value_in(before, key.peer);
    if (!thread || count <= earlier || waited <= value_in(flows_, key)) continue;
    Refusals& refusals = thread->refusals;
    if (refusals.count == 0 || now - refusals.span.end > kRefusalsApart)
      refusals = {.span = {previous_frame_}};
    refusals.peer = key.peer;
    refusals.span.end = now;
    refusals.count += count - earlier;
  }
  flows_ = remote.flows;
}

// Only a thread that has stayed in one sleep or run through a rest has an unfinished slice. What
// the others had unfinished will never come again.
void TaskTable::add_rest(const Frame& frame) {
  std::set<Tid> stayed;
  for (const Slice& slice : frame.unfinished) stayed.insert(slice.tid);
  for (auto& [tid, thread] : threads) {
    if (stayed.contains(tid)) continue;
    thread.timeline.finish_unfinished();
    thread.standstill.note_gap(frame.time);
    thread.code.note_gap(frame.time);
  }
}

void TaskTable::add(const Frame& frame) {
  std::set<Tid> present;
  for (const ThreadSample* sample : threads_by_age(frame)) {
    add_thread(*sample, frame.time);
    present.insert(sample->tid);
  }

  const bool has_rested = frame.node.rested(Detail::scheduler);
  if (has_rested) add_rest(frame);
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
  traffic.clear();
  for (const auto& [id, peer] : frame.node.remote.peers) traffic[id] = Traffic::of(peer);
  for (const auto& [key, waited] : frame.node.remote.flows) {
    Thread* thread = find_in(threads, key.owner);
    if (!thread) continue;
    if (!value_in(traffic, key.peer).may_be_chatter())
      thread->peer_waits = std::max(thread->peer_waits, waited);
    thread->peer_bytes = std::max(thread->peer_bytes, value_in(traffic, key.peer).received);
  }
  add_refusals(frame.node.remote, frame.time);
  if (frame.stacks)
    add_stacks(*frame.stacks, frame.node.thinned.value_or(std::map<Pid, Thinning>()));
  if (has_rested) {
    for (auto& [tid, thread] : threads) thread.steps.note_gap();
  }
  previous_frame_ = frame.time;
}

void TaskTable::drop_before(Nanos time) {
  // A thread's exit can end a wait a moment later, so it is remembered a little longer. So are its
  // stacks, which stand in for those of a tick that has none.
  constexpr Nanos kAfterlife = 2 * kSecond;
  std::vector<Tid> gone;
  for (auto& [tid, thread] : threads) {
    thread.timeline.drop_before(time);
    thread.code.drop_before(time - kAfterlife);
    thread.steps.drop_before(time);
    if (thread.latest.exited && thread.latest.exited + kAfterlife < time) gone.push_back(tid);
  }
  for (auto& [pid, process] : processes) {
    std::erase_if(process.strangers, [&](const auto& e) { return e.second + kAfterlife < time; });
  }
  if (gone.empty()) return;
  for (const Tid tid : gone) remove_thread(tid);
  for (auto& [tid, thread] : threads) {
    std::erase_if(thread.woken_by, [&](const auto& e) { return !threads.contains(e.first); });
  }
  for (auto& [pid, process] : processes) {
    std::erase_if(process.woke, [&](const auto& e) { return !processes.contains(e.first); });
    std::erase_if(process.woken_by, [&](Pid waker) { return !processes.contains(waker); });
  }
}

}  // namespace whystall
