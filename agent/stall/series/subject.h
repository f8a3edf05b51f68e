#pragma once

#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

// The metrics of one subject, such as disks, with the code that fills them from a tick.
// subjects.h lists the subjects.
struct Subject : MetricSet {
  // Counters are added to, so each tick must be given once.
  virtual void fill(const Period& tick, Nanos now, SeriesStore& store) const = 0;
};

// All series of a job have this owner, and so expire together.
inline std::string job_owner(const std::string& job) { return "job " + job; }

}  // namespace whystall
