// Divides a trainer's time on a CPU by the stacks that the CPU clock sampled. The scheduler gives
// the length, and the samples only the shares.
//
// A slice that ran for long has samples of its own. Most short ones have none, so they are divided
// alike, by all the samples that fell in any of them.
#pragma once

#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

using RunLabel = std::pair<TimePart, Activity>;
using RunShares = std::map<RunLabel, double>;

// In no frame that is known, or with no stack at all.
inline constexpr RunLabel kUnlabelledRun{TimePart::compute, {State::other}};

class RunningTime {
 public:
  RunningTime(const TaskTable& tasks, const Rank& rank, Span tick);

  // They add up to 1. With no samples it is all compute.
  RunShares of(const Slice& slice) const;

  // The samples that show this part, in the tick or else around it.
  std::vector<const RunSample*> samples_of(TimePart part) const;

 private:
  void add_samples(Span span, RunShares& weights) const;
  RunLabel label_of(const RunSample& sample) const;

  const CodeHistory& code_;
  Span tick_;
  std::vector<Nanos> turnovers_;  // when workers began and ended
  RunShares in_short_slices_;
};

}  // namespace whystall
