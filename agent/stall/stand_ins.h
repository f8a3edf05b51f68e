// Fills the ticks in which hooks rested (frame/shedding.h) from the last in which they did not.
//
// Which ticks rest does not depend on what happens in them, so sums and histograms stay right on
// average. What the kernel counts by itself, such as bytes and requests, is never replaced.
//
// Limit: what begins and ends within a rest is missed, and a change shows only after it.
#pragma once

#include "stall/period.h"
#include "stall/track/tracker.h"

namespace whystall {

class StandIns {
 public:
  // Each takes every tick, in order.
  void fill_node(NodeCounters& tick);
  void fill_jobs(Period& tick, const Tracker& tracker);

 private:
  void fill_disks(NodeCounters& tick);
  void fill_peers(RemoteCounters& tick);

  NodeCounters node_;
  std::map<std::string, JobPeriod> jobs_;
  double seconds_of_jobs_ = 0;
};

// Whether `later` is the rest of a resting tick that a command or a finding has cut in two.
bool completes_rest(const Period& earlier, const Period& later);

}  // namespace whystall
