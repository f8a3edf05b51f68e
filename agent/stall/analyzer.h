// Turns frames into periods. It never touches the machine, so live runs, replays and tests share
// it.
//
// Each frame updates the threads' timelines and roles (track/), and ends one tick. The tick is
// settled later, in three steps for each rank: what the loader was doing during its stalls
// (accounting/), the reasons for that (verdict/attribution.h), and how much of it the GPU lost
// (gpu/losses.h).
//
// Limit: a settled tick is never revised, so what is learnt after the hindsight does not reach it.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "stall/fabric/slowdowns.h"
#include "stall/gpu/timeline.h"
#include "stall/hangs/hangs.h"
#include "stall/period.h"
#include "stall/stand_ins.h"
#include "stall/track/tracker.h"

namespace whystall {

// What the collectors need to know of the ranks that are running.
struct Roles {
  std::set<Pid> ranks;  // whose CUDA calls to probe
  StackWishes stacks;   // without those to follow
};

class Analyzer {
 public:
  // A tick is settled `hindsight` after it ends. By then most of its waits have ended, and more is
  // known about roles.
  explicit Analyzer(Nanos hindsight, bool with_tracks = false)
      : hindsight_(hindsight), with_tracks_(with_tracks) {}

  // Returns the ticks that this frame settles. The first frame is only a starting point.
  std::vector<Period> add(Frame frame);

  // The ticks up to this time are known from digests, so their frames are only learnt from.
  void skip_until(Nanos time) { digested_until_ = time; }

  // Settles the rest with what is known now.
  std::vector<Period> finish();

  // The latest tick as it looks now, until the next frame. It is settled again in its time.
  const Period& preview() const;

  // The node's part of the latest tick, which needs no hindsight. It has no jobs.
  const Period& latest() const { return latest_; }

  Roles roles() const;

 private:
  struct Trainer {
    Tid tid = 0;
    Nanos until = 0;
  };

  void note_trainers(Nanos now);
  std::vector<Period> settle_until(Nanos time);
  void settle(Period& period) const;
  void choose_counted_ranks(Period& period);
  NodeCounters remote_ticks_around(Span span) const;

  Nanos hindsight_;
  bool with_tracks_;
  Nanos digested_until_ = 0;
  Tracker tracker_;
  std::map<Pid, Trainer> trainers_;
  Hangs hangs_;
  GpuTimeline gpus_;
  SlowdownTracker slowdowns_;
  StandIns stand_ins_;
  std::optional<Nanos> previous_time_;
  NodeCounters previous_counters_;
  Period latest_;
  std::deque<Period> unsettled_;
  mutable std::optional<Period> preview_;
  std::deque<std::pair<Span, NodeCounters>> remote_ticks_;
  std::map<std::pair<std::string, Pid>, double> recent_losses_;  // by job and rank
};

}  // namespace whystall
