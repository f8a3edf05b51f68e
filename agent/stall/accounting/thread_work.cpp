#include "stall/accounting/thread_work.h"

#include <array>

#include "base/maps.h"
#include "stall/gpu/copies.h"

namespace whystall {
namespace {

// A wait on one of these is for memory, and not for storage.
constexpr std::array<std::string_view, 6> kMemoryFilesystems{"tmpfs", "ramfs",    "hugetlbfs",
                                                             "proc",  "devtmpfs", "sysfs"};

// Such a mount has no local disk. If a thread sent a block request (a bio) before waiting on it,
// that was readahead for some other file.
bool sends_no_bios(const Mount& mount) {
  constexpr std::array<std::string_view, 10> kRemote{
      "nfs", "nfs4", "lustre", "ceph", "cifs", "smb3", "9p", "virtiofs", "beegfs", "wekafs"};
  return mount.is_fuse() || std::ranges::count(kRemote, mount.type) > 0;
}

// A thread backs off only if it does not sleep far more often than it is refused.
bool backs_off(const Refusals& refusals, const Slice& slice) {
  constexpr std::uint64_t kNapsForEachRefusal = 3;
  return refusals.count > 0 && refusals.naps <= kNapsForEachRefusal * refusals.count &&
         slice.end >= refusals.span.start && slice.start <= refusals.span.end + kSecond;
}

void add(TimeByState& by_state, Activity activity, Nanos time, double fraction) {
  if (time > 0 && fraction > 0) by_state[activity] += to_seconds(time) * fraction;
}

}  // namespace

Nanos cpu_waits(const Slice& slice) {
  Nanos total = slice.preempted;
  for (const Wait& wait : slice.waits) total += wait.delay;
  return total;
}

// A thread spins while it waits for a copy to the GPU. That share of its CPU time is worked out
// here, so that it does not pass for preprocessing.
ThreadWork::ThreadWork(const Tracker& tracker, const Rank& rank, const NodeCounters& counters,
                       Span tick)
    : tracker_(tracker), rank_(rank), sockets_(tracker.tasks(), counters.remote, tick) {
  for (const auto& [tid, calls] : counters.gpu.calls) {
    const Thread* thread = find_in(tracker.tasks().threads, tid);
    if (!thread || tid == rank.trainer || calls.to_device().count == 0) continue;
    const double in_calls = to_seconds(calls.copying + calls.syncing);
    copying_shares_[tid] =
        share(std::min(in_calls, longest_likely_copy(calls)), thread->timeline.seconds_run(tick));
  }
}

Activity ThreadWork::file_activity(const Wait& wait) const {
  const Mount* mount = find_in(tracker_.mounts(), wait.who);
  if (mount && std::ranges::find(kMemoryFilesystems, mount->type) != kMemoryFilesystems.end()) {
    return {State::memory};
  }
  const State state = wait.kind == WaitKind::read       ? State::read
                      : wait.kind == WaitKind::fault    ? State::fault
                      : wait.kind == WaitKind::metadata ? State::metadata
                                                        : State::write;
  // The disk that the thread's own bio went to is surer than the one under the mount point.
  const bool sent_bio = wait.detail != 0 && !(mount && sends_no_bios(*mount));
  const DeviceId disk = sent_bio ? wait.detail : mount ? mount->disk : 0;
  return {state, wait.who, disk, wait.longest >= kStuck};
}

// Loaders that do the same work have nothing to hand to each other.
bool ThreadWork::takes_turns(const Thread& thread, const Wait& wait,
                             const StackMeaning& stack) const {
  if (!is_channel_wait(wait.kind) || wait.awaits_events() || stack.ends_in_queue() ||
      !rank_.worker_of.contains(thread.latest.tid))
    return false;
  const CallSite* site = thread.sites.find(wait);
  const Tid tid = wait.waker() != 0 || !site ? wait.waker() : site->last_waker;
  const Thread* waker = find_in(tracker_.tasks().threads, tid);
  return waker && rank_.worker_of.contains(tid) && waker->code.entry() == thread.code.entry();
}

std::optional<Activity> ThreadWork::special_activity(const Slice& slice, const Wait& wait) const {
  if (wait.slept == 0 || is_file_wait(wait.kind) || wait.has(Mark::gil)) return std::nullopt;
  if (wait.has(Mark::file_lock)) return Activity{State::lock};
  if (wait.has(Mark::name_lookup)) return Activity{State::name_lookup};
  const Thread& thread = tracker_.tasks().threads.at(slice.tid);
  const StackMeaning* stack = thread.code.stack_at(wait.place);
  const bool naps = wait.kind == WaitKind::timer;
  if (stack && stack->has(Clue::looks_up_name)) return Activity{State::name_lookup};
  if (stack && (naps ? stack->has(Clue::polls_lock) : takes_turns(thread, wait, *stack)))
    return Activity{State::lock};
  // A runtime's own threads also sleep between short exchanges, and a trainer sleeps in its step.
  const bool loads =
      rank_.worker_of.contains(slice.tid) || (stack && is_input(thread.code.phase_of(*stack)));
  if (naps && loads && backs_off(thread.refusals, slice) &&
      !value_in(tracker_.tasks().traffic, thread.refusals.peer).may_be_chatter())
    return Activity{.state = State::backoff, .peer = thread.refusals.peer};
  return std::nullopt;
}

Nanos ThreadWork::starting_until(Tid tid) const {
  const std::size_t* index = find_in(rank_.worker_of, tid);
  return index ? rank_.workers[*index].starting_until : 0;
}

State ThreadWork::unnamed_state(const Slice& slice) const {
  return slice.end <= starting_until(slice.tid) ? State::startup : State::other;
}

TimeByState ThreadWork::on_cpu(const Slice& slice, Span span) const {
  const Span part = span_of(slice).within(span);
  const Nanos length = span_of(slice).length();
  const double fraction = ratio(part.length(), length);
  const double starting = ratio(part.within({0, starting_until(slice.tid)}).length(), length);
  const double copying = value_in(copying_shares_, slice.tid);
  // New workers queue for a CPU behind each other, which is a part of starting. Only waiting for
  // longer than they run is left as a wait for a CPU.
  const Nanos own_crowding = std::min(cpu_waits(slice), slice.ran);
  const StackMeaning* stack = tracker_.tasks().threads.at(slice.tid).code.latest();
  const bool carries = stack && stack->has(Clue::carries);
  const Activity running{.state = State::cpu, .hands_off = carries};
  TimeByState by_state;
  add(by_state, {State::startup}, slice.ran + own_crowding, starting);
  add(by_state, running, slice.ran, (fraction - starting) * (1 - copying));
  add(by_state, {State::copy}, slice.ran, (fraction - starting) * copying);
  add(by_state, {State::cpu_wait}, own_crowding, fraction - starting);
  add(by_state, {State::cpu_wait}, cpu_waits(slice) - own_crowding, fraction);
  return by_state;
}

TimeByState ThreadWork::of_thread(Tid tid, Span span) const {
  TimeByState by_state;
  tracker_.tasks().threads.at(tid).timeline.visit(span, [&](const Slice& slice, double fraction) {
    add_all(by_state, on_cpu(slice, span));
    for (const Wait& wait : slice.waits) {
      if (const auto special = special_activity(slice, wait)) {
        add(by_state, *special, wait.slept, fraction);
        continue;
      }
      if (is_file_wait(wait.kind)) add(by_state, file_activity(wait), wait.slept, fraction);
      if (wait.kind == WaitKind::memory) add(by_state, {State::memory}, wait.slept, fraction);
      add_all(by_state, sockets_.of_sleep(tid, wait, to_seconds(wait.slept) * fraction));
    }
  });
  by_state.erase({State::socket});  // one with no peer is most likely a listener
  return by_state;
}

TimeByState ThreadWork::of_worker(const Worker& worker, Span span) const {
  TimeByState by_state;
  for (const Tid tid : worker.threads) add_all(by_state, of_thread(tid, span));
  const Timeline& loop = tracker_.tasks().threads.at(worker.loop).timeline;
  loop.visit(span, [&](const Slice& slice, double fraction) {
    for (const Wait& wait : slice.waits) {
      if ((wait.kind == WaitKind::timer || wait.kind == WaitKind::other) &&
          !special_activity(slice, wait))
        add(by_state, {unnamed_state(slice)}, wait.slept, fraction);
    }
  });
  return by_state;
}

}  // namespace whystall
