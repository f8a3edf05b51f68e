// Fills the ticks in which hooks rested (frame/shedding.h) from the last in which they did not.
//
// Which ticks rest does not depend on what happens in them, so sums and histograms stay right on
// average. What the kernel counts by itself, such as bytes and requests, is never replaced.
//
// Limit: what begins and ends within a rest is missed, and a change shows only after it.
#pragma once

#include <deque>

#include "stall/period.h"
#include "stall/track/tracker.h"

namespace whystall {

class StandIns {
 public:
  // Each of these takes every tick, in order.
  void fill_node(Period& tick);
  // A job's account can only be repeated whole. So a rest that a command has cut short may be held
  // back, and then comes as a part of the next tick.
  std::optional<Period> fill_jobs(Period tick, const Tracker& tracker);

  std::optional<Period> take_held() { return std::exchange(held_, std::nullopt); }

 private:
  // The last tick in which a group was watched, with as many before it as make a whole one.
  class Watched {
   public:
    void add(const Period& tick, Period part);
    const Period& sum() const { return sum_; }

   private:
    std::deque<Period> parts_;
    Period sum_;
  };

  void fill_disks(Period& tick) const;
  void fill_peers(Period& tick) const;

  ByDetail<Watched> node_;
  Watched jobs_;
  double seconds_owed_ = 0;  // of rests, for which no job has been repeated yet
  bool follows_rest_ = false;
  std::optional<Period> held_;
};

}  // namespace whystall
