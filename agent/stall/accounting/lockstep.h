// Ranks in lockstep lose the union of their stalls, since each step waits for whichever is late in
// it. So the job's time is that of the rank that is losing most at each moment.
//
// Limit: within a slice the order is not known, so short stalls of several ranks are taken to
// coincide. The result is then a lower bound.
#pragma once

#include "stall/period.h"

namespace whystall {

// One rank's slices in a tick, in order.
class RankCourse {
 public:
  struct Stretch {
    Span span;
    std::array<double, kTimeParts.size()> shares{};
    double lost = 0;
  };

  void add(Span span, const TimeSplit& split);
  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  std::vector<Stretch> stretches_;
};

// The ranks that have a course as one. The evidence in it is that of the rank that lost it most.
RankPeriod in_lockstep(const std::map<Pid, RankPeriod>& ranks,
                       const std::map<Pid, RankCourse>& courses);

}  // namespace whystall
