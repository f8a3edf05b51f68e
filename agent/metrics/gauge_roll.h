#pragma once

#include "metrics/series.h"

namespace whystall {

using SeriesNames = std::map<const Metric*, std::vector<Labels>>;

// A scraper notices a series that has gone, but a receiver of pushes has to be told. Otherwise it
// shows a verdict for five minutes after the next one has replaced it. Counters are left out to
// save memory, since one that has gone only stops rising.
class GaugeRoll {
 public:
  // Returns the gauges that the store had at the last call, and has no more.
  SeriesNames take_gone(const SeriesStore& store);

 private:
  std::map<const Metric*, std::set<Labels>> present_;
};

}  // namespace whystall
