#pragma once

#include <deque>

#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

// The agent's memory of RDMA ports and bursts, whose findings and peaks outlast their tick.
class FabricWatch {
 public:
  explicit FabricWatch(Nanos window) : window_(window) {}

  void set_window(Nanos window) { window_ = window; }

  // Returns the findings that have just appeared, and logs them: a metric has no room for text.
  std::vector<Finding> add(const Period& tick, Nanos now);
  void fill_series(SeriesStore& store) const;

 private:
  Nanos window_;
  std::deque<std::pair<Nanos, RdmaPorts>> ports_;
  std::deque<std::pair<Nanos, BurstTable>> bursts_;
  RdmaPorts recent_ports_;
  std::vector<Finding> findings_;
};

}  // namespace whystall
