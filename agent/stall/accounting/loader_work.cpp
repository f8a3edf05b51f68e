#include "stall/accounting/loader_work.h"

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

Nanos cpu_waits(const Slice& slice) {
  Nanos total = slice.preempted;
  for (const Wait& wait : slice.waits) total += wait.delay;
  return total;
}

void add(TimeByState& by_state, Activity activity, Nanos time, double fraction) {
  if (time > 0 && fraction > 0) by_state[activity] += to_seconds(time) * fraction;
}

WorkerTimes times_of(const TimeByState& work, Nanos lived, double stall_caused) {
  const auto is_input = [](const Activity& activity) {
    return activity.is_on_file() || activity.state == State::socket;
  };
  return {to_seconds(lived),
          total_in_state(work, State::cpu) + total_in_state(work, State::copy) +
              total_in_state(work, State::startup),
          total_in_state(work, State::cpu_wait), total_where(work, is_input), stall_caused};
}

// A histogram cannot take a fraction of a slice. The slice counts whole in the span in which it
// ends, and in any span that it covers entirely.
bool is_sampled_in(const Slice& slice, Span span) {
  return slice.end <= span.end || slice.start <= span.start;
}

}  // namespace

// A thread spins while it waits for a copy to the GPU. That share of its CPU time is worked out
// here, so that it does not pass for preprocessing.
LoaderWork::LoaderWork(const Tracker& tracker, const Rank& rank, const SocketWaits& sockets,
                       const GpuSide& gpu, Span tick)
    : tracker_(tracker), rank_(rank), sockets_(sockets) {
  for (const auto& [tid, calls] : gpu.calls) {
    if (!rank.is_loader(tid) || calls.to_device().count == 0) continue;
    const double ran = tracker.tasks().threads.at(tid).timeline.seconds_run(tick);
    const double in_calls = to_seconds(calls.copying + calls.syncing);
    copying_shares_[tid] = share(std::min(in_calls, longest_likely_copy(calls)), ran);
  }
}

Activity LoaderWork::file_activity(const Wait& wait) const {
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

TimeByState LoaderWork::of_thread(Tid tid, Span span) const {
  const std::size_t* index = find_in(rank_.worker_of, tid);
  const Nanos starting_until = index ? rank_.workers[*index].starting_until : 0;
  const double copying = value_in(copying_shares_, tid);
  TimeByState by_state;
  tracker_.tasks().threads.at(tid).timeline.visit(span, [&](const Slice& slice, double fraction) {
    const Span part = span_of(slice).within(span);
    const double starting =
        fraction * ratio(part.within({0, starting_until}).length(), part.length());
    // New workers queue for a CPU behind each other, which is a part of starting. Only waiting for
    // longer than they run is left as a wait for a CPU.
    const Nanos own_crowding = std::min(cpu_waits(slice), slice.ran);
    add(by_state, {State::startup}, slice.ran + own_crowding, starting);
    add(by_state, {State::cpu}, slice.ran, (fraction - starting) * (1 - copying));
    add(by_state, {State::copy}, slice.ran, (fraction - starting) * copying);
    add(by_state, {State::cpu_wait}, own_crowding, fraction - starting);
    add(by_state, {State::cpu_wait}, cpu_waits(slice) - own_crowding, fraction);
    for (const Wait& wait : slice.waits) {
      if (is_file_wait(wait.kind)) add(by_state, file_activity(wait), wait.slept, fraction);
    }
  });
  return by_state;
}

TimeByState LoaderWork::socket_waits_of_helpers(const Worker& worker, Span span) const {
  TimeByState by_state;
  for (const Tid tid : worker.threads) {
    if (tid == worker.loop) continue;
    tracker_.tasks().threads.at(tid).timeline.visit(span, [&](const Slice& slice, double fraction) {
      for (const Wait& wait : slice.waits)
        add_all(by_state, sockets_.of_sleep(tid, wait, to_seconds(wait.slept) * fraction));
    });
  }
  // A socket with no peer is most likely a listener, which waits for no input.
  std::erase_if(by_state, [](const auto& entry) { return entry.first.peer == 0; });
  return by_state;
}

TimeByState LoaderWork::of_worker(const Worker& worker, Span span, bool delivered) const {
  TimeByState by_state;
  double helpers_busy = 0;
  for (const Tid tid : worker.threads) {
    const TimeByState work = of_thread(tid, span);
    add_all(by_state, work);
    if (tid != worker.loop) helpers_busy += total_of(work);
  }

  // Helper threads may wait on sockets all the time, so that counts only while the loop waits too.
  const TimeByState fetching = socket_waits_of_helpers(worker, span);
  double fetching_left = total_of(fetching);
  const Timeline& loop = tracker_.tasks().threads.at(worker.loop).timeline;
  loop.visit(span, [&](const Slice& slice, double fraction) {
    const State unnamed = slice.end <= worker.starting_until ? State::startup : State::other;
    for (const Wait& wait : slice.waits) {
      double seconds = to_seconds(wait.slept) * fraction;
      const TimeByState own = sockets_.of_sleep(worker.loop, wait, seconds);
      add_all(by_state, own);
      seconds -= total_of(own);

      const bool by_helper =
          wait.kind == WaitKind::thread && std::ranges::count(worker.threads, wait.who) > 0;
      if (by_helper || wait.kind == WaitKind::channel || wait.kind == WaitKind::unanswered) {
        const double through_helpers = std::min(seconds, fetching_left);
        add_scaled(by_state, fetching, through_helpers);
        fetching_left -= through_helpers;
        seconds -= through_helpers;
      }
      if (by_helper) {  // the helper's work was added above
        const double explained = std::min(seconds, helpers_busy);
        helpers_busy -= explained;
        seconds -= explained;
      }
      if (seconds <= 0) continue;
      const bool may_be_idle =
          by_helper || wait.kind == WaitKind::unanswered || wait.kind == WaitKind::stranger;
      if (wait.kind == WaitKind::memory) {
        by_state[{State::memory}] += seconds;
      } else if (wait.kind == WaitKind::other || wait.kind == WaitKind::timer ||
                 (delivered && may_be_idle)) {
        by_state[{unnamed}] += seconds;
      }
    }
  });
  return by_state;
}

void LoaderWork::add_file_waits(const Slice& slice, double fraction, Span span,
                                Ledger& ledger) const {
  for (const Wait& wait : slice.waits) {
    if (!is_file_wait(wait.kind) || wait.count == 0) continue;
    const Activity activity = file_activity(wait);
    if (!activity.is_on_file()) continue;
    if (slice.tid == rank_.trainer) add(ledger.work, activity, wait.slept, fraction);
    ledger.file_wait_counts[activity] += wait.count * fraction;
    ledger.longest_file_wait = std::max(ledger.longest_file_wait, to_seconds(wait.longest));
    if (is_file_output(wait.kind) || !is_sampled_in(slice, span)) continue;
    // A slice keeps its longest wait exactly, and the others as their mean.
    ledger.file_waits.observe(wait.longest);
    if (wait.count > 1) {
      ledger.file_waits.observe((wait.slept - wait.longest) / (wait.count - 1), wait.count - 1);
    }
  }
}

void LoaderWork::summarise(Span span, Ledger& ledger) const {
  const auto& threads = tracker_.tasks().threads;
  const auto add_waits_of = [&](Tid tid) {
    threads.at(tid).timeline.visit(span, [&](const Slice& slice, double fraction) {
      add_file_waits(slice, fraction, span, ledger);
    });
  };
  add_waits_of(rank_.trainer);
  if (rank_.workers.empty())
    ledger.longest_cpu_wait = total_in_state(ledger.stall, State::cpu_wait);

  for (const Worker& worker : rank_.workers) {
    const TimeByState work = of_worker(worker, span, false);
    add_all(ledger.work, work);
    for (const Tid tid : worker.threads) add_waits_of(tid);

    const Thread& loop = threads.at(worker.loop);
    if (!loop.latest.exited || loop.latest.exited > span.end) {
      const Nanos lived = span.within({loop.watched_since, span.end}).length();
      if (lived > 0)
        ledger.worker_times[worker.loop] =
            times_of(work, lived, value_in(ledger.stall_by_worker, worker.loop));
    }
    if (loop.born_watched() && loop.latest.started >= span.start &&
        loop.latest.started < span.end) {
      ++ledger.worker_starts;
    }
    double waited = 0;
    loop.timeline.visit(span, [&](const Slice& slice, double fraction) {
      waited += to_seconds(cpu_waits(slice)) * fraction;
      const Nanos on_node = slice.ran + cpu_waits(slice);
      std::uint32_t sleeps = 0;
      for (const Wait& wait : slice.waits) sleeps += wait.count;
      sleeps = std::max(sleeps, 1U);
      if (slice.ran > 0 && is_sampled_in(slice, span)) {
        ledger.node_bursts.observe(on_node / sleeps, sleeps);
      }
    });
    ledger.longest_cpu_wait = std::max(ledger.longest_cpu_wait, waited);
  }
}

}  // namespace whystall
