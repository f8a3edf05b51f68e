#include "stall/accounting/tracks.h"

#include <cmath>

#include "base/maps.h"
#include "stall/accounting/accounting.h"
#include "stall/accounting/thread_work.h"
#include "stall/verdict/code.h"

namespace whystall {
namespace {

using Role = ThreadTrack::Role;
using Pieces = std::vector<TrackPiece>;

std::map<State, double> seconds_in_each_state(const TimeByState& by_state) {
  std::map<State, double> seconds;
  for (const auto& [activity, amount] : by_state) seconds[activity.state] += amount;
  return seconds;
}

// The order within a slice is not known, so its parts are laid end to end in what is left of it.
void lay(Pieces& pieces, Span& room, double seconds, std::string_view name,
         std::string_view meanwhile = {}) {
  const double wanted = std::min(seconds * kSecond, static_cast<double>(room.length()));
  if (wanted < 1) return;
  const Span span{room.start, room.start + std::llround(wanted)};
  room.start = span.end;
  TrackPiece* last = pieces.empty() ? nullptr : &pieces.back();
  if (last && last->span.end == span.start && last->name == name && last->meanwhile == meanwhile) {
    last->span.end = span.end;
  } else {
    pieces.push_back({span, std::string(name), meanwhile});
  }
}

Pieces trainer_pieces(const Tracker& tracker, const Job& job, const Rank& rank,
                      const Period& tick) {
  Pieces pieces;
  const Timeline& timeline = tracker.tasks().threads.at(rank.trainer).timeline;
  account(tracker, job, rank, tick.span, tick.node, [&](Span room, const TimeSplit& split) {
    const double ran = std::min(timeline.seconds_run(room), split.compute);
    for (const auto& [state, seconds] : seconds_in_each_state(split.stall))
      lay(pieces, room, seconds, kStallPiece, words_for(state));
    for (const TimePart part : {TimePart::checkpoint, TimePart::overhead, TimePart::unexplained})
      lay(pieces, room, split.of(part), name_of(part));
    lay(pieces, room, split.other_ranks, "other ranks");
    lay(pieces, room, ran, words_for(State::cpu));
    lay(pieces, room, split.compute - ran, "other wait");
  });
  return pieces;
}

template <typename WorkIn>
Pieces loader_pieces(const Timeline& timeline, Span tick, WorkIn work_in) {
  Pieces pieces;
  timeline.visit(tick, [&](const Slice& slice, double) {
    Span room = span_of(slice).within(tick);
    const TimeByState work = work_in(room);
    // A worker's threads may be busy at once.
    const double scale = share(to_seconds(room.length()), total_of(work));
    for (const auto& [state, seconds] : seconds_in_each_state(work))
      lay(pieces, room, seconds * scale, words_for(state));
  });
  return pieces;
}

}  // namespace

void add_tracks(const Tracker& tracker, const Job& job, Period& tick) {
  const TaskTable& tasks = tracker.tasks();
  for (const Rank& rank : job.ranks) {
    const RankPeriod* period = find_in(tick.jobs.at(job.identity.id).ranks, rank.pid);
    if (!period) continue;
    const auto add = [&](Tid tid, Role role, Pieces pieces) {
      tick.tracks.push_back({job.identity.id, rank.pid, rank.number, tid, role, std::move(pieces)});
    };
    add(rank.trainer, Role::trainer, trainer_pieces(tracker, job, rank, tick));

    // Only a tick's total of copies is known, so they get a track of their own.
    Pieces copies;
    Span room = tick.span;
    lay(copies, room, period->gpu.copying, kStallPiece, words_for(State::copy));
    if (!copies.empty()) add(rank.trainer, Role::copies, std::move(copies));

    // Likewise its code.
    Pieces code;
    room = tick.span;
    CodeProfile profile;
    for (const auto& [part, its_code] : period->ledger.code) profile.add(its_code);
    const double lost = profile.total();
    for (const CodeShare& one : code_shares(lost_stacks(profile), lost))
      lay(code, room, one.share * lost, describe(one), one.doing);
    if (!code.empty()) add(rank.trainer, Role::code, std::move(code));

    const ThreadWork work(tracker, rank, tick.node, tick.span);
    for (const Worker& worker : rank.workers) {
      add(worker.loop, Role::worker,
          loader_pieces(tasks.threads.at(worker.loop).timeline, tick.span,
                        [&](Span span) { return work.of_worker(worker, span); }));
    }
    for (const Tid relay : rank.relays) {
      add(relay, Role::relay,
          loader_pieces(tasks.threads.at(relay).timeline, tick.span,
                        [&](Span span) { return work.of_thread(relay, span); }));
    }
  }
}

}  // namespace whystall
