#include "stall/accounting/purposes.h"

#include "base/maps.h"
#include "stall/track/library_threads.h"

namespace whystall {
namespace {

// A thread is a writer if it waits for writes for this share of its time, and longer than for
// input.
constexpr double kWriterShare = 0.02;

Phase by_size(const Wait& write) {
  return write.has(Mark::small_write) ? Phase::logging : Phase::checkpoint;
}

Phase usual_writes(const ThreadTime& time) {
  return time.bulk_writes > time.small_writes ? Phase::checkpoint : Phase::logging;
}

bool ends_the_writing(const Wait& wait) {
  return wait.slept > 0 && !is_file_wait(wait.kind) && !wait.has(Mark::gil);
}

}  // namespace

std::optional<TimePart> part_for(Phase phase) {
  switch (phase) {
    case Phase::batch:
    case Phase::loading:
      return TimePart::input;
    case Phase::checkpoint:
      return TimePart::checkpoint;
    case Phase::logging:
      return TimePart::overhead;
    case Phase::ranks:
      return TimePart::other_ranks;
    case Phase::none:
    case Phase::compute:
    case Phase::importing:
      break;
  }
  return std::nullopt;
}

Purposes::Purposes(const TaskTable& tasks, const Job& job, const Rank& rank,
                   const RemoteCounters& remote, Span tick)
    : tasks_(tasks),
      job_(job),
      rank_(rank),
      trainer_(tasks.threads.at(rank.trainer)),
      remote_(remote),
      tick_(tick),
      shows_its_loader_(trainer_.code.takes_batches()),
      has_loader_(rank.has_loader || shows_its_loader_) {}

Phase Purposes::of_thread(Tid tid, Phase awaited_in) const {
  const auto [entry, is_new] = known_.try_emplace(tid);
  if (is_new) entry->second = work_out(tasks_.threads.at(tid));
  // Roles are inferred, so in the trainer's own code they count only if it shows no loader.
  const bool trusts_role = awaited_in == Phase::compute
                               ? !trainer_.woken_by.contains(tid)
                               : is_input(awaited_in) || !shows_its_loader_;
  const bool is_by_role = !part_for(entry->second) && rank_.is_loader(tid) && trusts_role;
  if (is_by_role) return Phase::loading;
  const bool is_carrier = awaited_in == Phase::compute && entry->second == Phase::none &&
                          carries_collectives(tasks_.threads.at(tid));
  return is_carrier ? Phase::ranks : entry->second;
}

// Some builds of PyTorch do not name gloo's threads. What computes never sleeps in an event loop,
// so a native one that a step waits for talks to other ranks, unless it downloads.
bool Purposes::carries_collectives(const Thread& thread) const {
  if (!rank_.in_lockstep || thread.latest.pid != rank_.pid || thread.code.is_python()) return false;
  const auto [entry, is_new] = carriers_.try_emplace(thread.latest.tid);
  bool& carries = entry->second;
  if (!is_new) return carries;
  thread.timeline.visit(tick_, [&](const Slice& slice, double) {
    carries |= std::ranges::any_of(slice.waits, [](const Wait& wait) {
      return wait.awaits_events() || wait.kind == WaitKind::socket;
    });
  });
  for (const auto& [peer, seconds] : remote_.seconds_waited_by(thread.latest.tid))
    carries &= !traffic_of(peer).is_download();
  return carries;
}

Phase Purposes::work_out(const Thread& thread) const {
  const auto is_of_it = [&](const Rank& other) {
    return other.pid != rank_.pid && other.processes.contains(thread.latest.pid);
  };
  if (std::ranges::any_of(job_.ranks, is_of_it)) return Phase::ranks;
  if (const Phase named = library_thread(thread.latest.name).phase; named != Phase::none)
    return named;
  const Phase shown = thread.code.phase_around(tick_.end);
  if (part_for(shown)) return is_input(shown) ? Phase::loading : shown;

  const ThreadTime time = thread.usage();
  const Nanos until = thread.latest.exited != 0 ? thread.latest.exited : tick_.end;
  const Nanos writes = time.bulk_writes + time.small_writes + time.before_writes;
  if (writes > time.input_waits && ratio(writes, until - thread.watched_since) >= kWriterShare)
    return usual_writes(time);
  return shown;
}

Phase Purposes::of_write(const Slice& slice, const Wait& wait) const {
  if (!wait.precedes_writes()) return by_size(wait);
  const Thread& thread = tasks_.threads.at(slice.tid);
  for (const Slice& later : thread.timeline.next_few(slice.start)) {
    const auto is_its_write = [&](const Wait& one) {
      return is_file_output(one.kind) && one.who == wait.who && !one.precedes_writes();
    };
    const auto write = std::ranges::find_if(later.waits, is_its_write);
    if (write != later.waits.end()) return by_size(*write);
    if (std::ranges::any_of(later.waits, ends_the_writing)) return Phase::logging;
  }
  return usual_writes(thread.usage());  // they are still to come
}

// One store can take both reads and checkpoints, so the tick decides if it can.
Traffic Purposes::traffic_of(PeerId id) const {
  const PeerCounters* peer = find_in(remote_.peers, id);
  const Traffic traffic = peer ? Traffic::of(*peer) : Traffic{};
  return traffic.is_upload() || traffic.is_download() ? traffic : value_in(tasks_.traffic, id);
}

bool Purposes::brings_data(const Activity& activity) const {
  return activity.is_on_file() ||
         (activity.state == State::socket && traffic_of(activity.peer).is_download());
}

TimePart Purposes::part_of_socket(std::optional<Phase> phase, const Wait& wait,
                                  const Lead& lead) const {
  const PeerId id = lead.activity.peer;
  const PeerCounters* peer = find_in(remote_.peers, id);
  const auto& environment = tasks_.processes.at(rank_.pid).facts.environment;
  if (peer && std::to_string(peer->endpoint.port) == value_in(environment, "MASTER_PORT"))
    return TimePart::other_ranks;
  const Traffic traffic = traffic_of(id);
  if (traffic.is_download()) return TimePart::input;

  // Collectives over TCP look like uploads, or arrive on connections that have no peer.
  const bool uploads = traffic.is_upload() || wait.has(Mark::sends);
  const bool in_own_code =
      phase == Phase::none && id != 0 && tasks_.threads.at(lead.thread).code.is_python();
  if (rank_.in_lockstep && !in_own_code && (has_loader_ || uploads || id == 0))
    return TimePart::other_ranks;
  if (phase == Phase::compute) return TimePart::compute;
  if (uploads) return TimePart::checkpoint;
  // Where the only loader is some of the process's threads, this thread is likely one of them.
  const bool is_a_loader_thread =
      lead.thread != rank_.trainer && !shows_its_loader_ && rank_.processes.size() == 1;
  if (has_loader_ && !is_a_loader_thread) return TimePart::overhead;
  return trainer_.awaits_work() ? TimePart::unexplained : TimePart::input;
}

// The wait leads to a thread or a process whose purpose is not known.
TimePart Purposes::part_of_stranger(std::optional<Phase> phase, const Wait& wait,
                                    const Lead& lead) const {
  const Thread* waker = find_in(tasks_.threads, wait.waker());
  // Nobody need ever have answered a wait for room in a pipe.
  if (!waker && wait.has(Mark::sends) && !rank_.in_lockstep) return TimePart::overhead;
  if (waker && waker->latest.pid == rank_.pid && !waker->code.is_python()) {
    // Most likely a pool that computes. With no stacks and no loader, it could be the loader.
    return phase || has_loader_ ? TimePart::compute : TimePart::unexplained;
  }
  if (!waker && wait.stranger() == 0 && wait.kind != WaitKind::stranger &&
      lead.thread == rank_.trainer)
    return TimePart::unexplained;
  if (rank_.in_lockstep && !phase && !waker) return TimePart::other_ranks;
  const bool may_be_fed = !has_loader_ && !wait.has(Mark::sends);
  return may_be_fed ? TimePart::input : TimePart::overhead;
}

TimePart Purposes::part_of(std::optional<Phase> phase, const Wait& wait, const Lead& lead) const {
  if (const auto part = part_for(phase.value_or(Phase::none))) return *part;
  const State state = lead.activity.state;
  if (state == State::gil) return is_training(lead.via) ? TimePart::compute : TimePart::overhead;
  if (phase == Phase::importing)
    return lead.activity.is_on_file() ? TimePart::overhead : TimePart::compute;
  if (const auto part = part_for(lead.via)) return *part;

  if (state == State::lock || state == State::name_lookup || state == State::backoff)
    return has_loader_ ? TimePart::overhead : TimePart::input;
  if (state == State::socket) return part_of_socket(phase, wait, lead);
  if (lead.activity.is_on_file()) {
    // A trainer that shows its loader looks files up elsewhere for its logs and its bookkeeping.
    const bool is_its_own = lead.thread == rank_.trainer && phase && shows_its_loader_;
    return state == State::metadata && is_its_own ? TimePart::overhead : TimePart::input;
  }
  if (phase == Phase::compute || lead.via == Phase::compute) return TimePart::compute;
  return part_of_stranger(phase, wait, lead);
}

}  // namespace whystall
