// What charts are drawn from.
#pragma once

#include <deque>

#include "stall/model/overview.h"
#include "stall/period.h"

namespace whystall {

// The latency histograms of a period. Of each kind of source, it keeps those waited for longest.
Latencies latencies_in(const Period& period);

Moment moment_of(const Period& tick);

// Covers any length of time in a few hundred moments. When there are too many, it merges pairs.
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
