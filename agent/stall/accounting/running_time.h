// Divides a trainer's time on a CPU by the stacks that the CPU clock sampled. The scheduler gives
// the length, and the samples only the shares.
//
// A slice that ran for long has samples of its own. Most short ones have none, so they are divided
// alike, by all the samples that fell in any of them.
#pragma once

#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

using RunShares = std::map<std::pair<TimePart, State>, double>;

class RunningTime {
 public:
  RunningTime(const TaskTable& tasks, const Rank& rank, Span tick);

  // They add up to 1. With no samples it is all compute.
  RunShares of(const Slice& slice) const;

 private:
  void add_samples(Span span, RunShares& weights) const;
  std::pair<TimePart, State> label_of(const RunSample& sample) const;

  const CodeHistory& code_;
  std::vector<Nanos> turnovers_;  // when workers began and ended
  RunShares in_short_slices_;
};

}  // namespace whystall
