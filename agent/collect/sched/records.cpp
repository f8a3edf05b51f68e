#include "collect/sched/records.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "base/text.h"
#include "whystall/sched.h"

namespace whystall {
namespace {

static_assert(int{WS_WAIT_SYNC} == static_cast<int>(WaitKind::sync) &&
              int{WS_WAIT_UNANSWERED} == static_cast<int>(WaitKind::unanswered) &&
              int{WS_WAIT_OTHER} == static_cast<int>(WaitKind::other) &&
              WS_SITE_AWAITS_EVENTS == kEventsSite && WS_STRANGER == kStrangerBit &&
              WS_MARK_GIL == static_cast<int>(Mark::gil) &&
              WS_MARK_SENDS == static_cast<int>(Mark::sends) &&
              WS_MARK_SMALL_WRITE == static_cast<int>(Mark::small_write) &&
              WS_MARK_FILE_LOCK == static_cast<int>(Mark::file_lock) &&
              WS_MARK_NAME_LOOKUP == static_cast<int>(Mark::name_lookup));

// What is missing from the end reads as zero.
template <typename Record>
Record decode(std::string_view bytes) {
  Record record{};
  std::memcpy(&record, bytes.data(), std::min(bytes.size(), sizeof(record)));
  return record;
}

Nanos nanos(__u64 value) { return static_cast<Nanos>(value); }

// Most of these are zero, and what is absent takes no room in a recording.
template <typename Value>
std::optional<Value> unless_zero(Value value) {
  return value ? std::optional(value) : std::nullopt;
}

Wait to_wait(const ws_wait& raw) {
  return {static_cast<WaitKind>(std::min<__u32>(raw.kind, WS_WAIT_OTHER)),
          raw.who,
          raw.detail,
          raw.count,
          nanos(raw.slept_ns),
          nanos(raw.longest_ns),
          nanos(raw.delay_ns),
          unless_zero(raw.marks),
          unless_zero(raw.place)};
}

Slice to_slice(const ws_slice& raw) {
  Slice slice{raw.tid,           nanos(raw.start_ns),     nanos(raw.end_ns),
              nanos(raw.run_ns), nanos(raw.preempted_ns), {}};
  for (const ws_wait& wait :
       std::span(raw.waits).first(std::min<std::size_t>(raw.wait_count, WS_SLICE_WAITS))) {
    slice.waits.push_back(to_wait(wait));
  }
  return slice;
}

ThreadSample to_thread(const ws_task& raw) {
  return {.tid = raw.tid,
          .pid = raw.pid,
          .parent_pid = raw.parent_pid,
          .parent_tid = raw.parent_tid,
          .name = name_in(raw.name),
          .started = nanos(raw.started_ns),
          .forked = raw.forked != 0,
          .exec_count = raw.exec_count,
          .read_chars = raw.read_chars,
          .outside = unless_zero(raw.outside != 0),
          .user = raw.user,
          .share = raw.share};
}

// The phase in progress, as a slice of its own.
Slice current_phase(const ws_snapshot& snapshot) {
  Slice slice{
      snapshot.task.tid, nanos(snapshot.phase_since_ns), nanos(snapshot.task.seen_ns), 0, 0, {}};
  const Nanos length = slice.end - slice.start;
  if (snapshot.phase == WS_PHASE_RUNNING) slice.ran = length;
  if (snapshot.phase == WS_PHASE_PREEMPTED) slice.preempted = length;
  if (snapshot.phase == WS_PHASE_SLEEPING) {
    Wait wait = to_wait(snapshot.sleep);
    wait.count = 1;
    wait.slept = wait.longest = length;
    slice.waits.push_back(wait);
  }
  return slice;
}

void add_rival(const ws_rival& raw, Frame& frame) {
  CpuRival& rival = frame.node.cpu_rivals[raw.pid];
  if (rival.sightings++ == 0) rival.name = name_in(raw.name);
}

void add_snapshot(const ws_snapshot& snapshot, Frame& frame) {
  frame.threads.push_back(to_thread(snapshot.task));
  frame.threads.back().asleep_since = unless_zero(nanos(snapshot.asleep_since_ns));
  frame.threads.back().thread_pointer = snapshot.thread_pointer;
  Slice so_far = to_slice(snapshot.slice);
  so_far.end = nanos(snapshot.phase_since_ns);
  for (Slice slice : {so_far, current_phase(snapshot)}) {
    if (slice.end > slice.start) frame.unfinished.push_back(std::move(slice));
  }
}

}  // namespace

bool add_record(std::string_view bytes, Frame& frame) {
  const auto type = decode<__u16>(bytes);
  if (type == WS_RECORD_STACK || type == WS_RECORD_PASS) return false;
  if (type == WS_RECORD_SLICE) {
    frame.slices.push_back(to_slice(decode<ws_slice>(bytes)));
    return true;
  }
  const auto task = decode<ws_task>(bytes);
  frame.threads.push_back(to_thread(task));
  frame.threads.back().exited = nanos(task.seen_ns);
  return true;
}

void add_snapshots(std::string_view bytes, Frame& frame) {
  while (true) {
    const bool is_rival = decode<__u16>(bytes) == WS_RECORD_RIVAL;
    const std::size_t size = is_rival ? sizeof(ws_rival) : sizeof(ws_snapshot);
    if (bytes.size() < size) return;
    is_rival ? add_rival(decode<ws_rival>(bytes), frame)
             : add_snapshot(decode<ws_snapshot>(bytes), frame);
    bytes.remove_prefix(size);
  }
}

}  // namespace whystall
