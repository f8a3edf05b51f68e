// What charts are drawn from.
#pragma once

#include <deque>

#include "stall/model/overview.h"
#include "stall/period.h"

namespace whystall {

// Of each kind of source, those that were waited for longest.
Latencies latencies_in(const Period& period);

Moment moment_of(const Period& tick);

// Any length of time in a few hundred moments: the longer it gets, the more each one covers.
class ChartSeries {
 public:
  void add(const Period& tick);
  const std::deque<Moment>& moments() const { return moments_; }

 private:
  void append(Moment moment);

  std::deque<Moment> moments_;
  Nanos step_ = kSecond;
};

}  // namespace whystall
