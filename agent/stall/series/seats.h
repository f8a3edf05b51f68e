#pragma once

#include <map>
#include <set>

#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

// Says which jobs have series of their own, when there are too many for all. A job has all of its
// series or none, since a ratio of two would otherwise be wrong. Users take turns. Of one user's
// jobs, those that have ended give way to those that run, and the healthy to the stalled.
class SeriesSeats {
 public:
  // Before the tick's series are filled.
  void assign(const Period& tick, double threshold, SeriesStore& store);
  bool is_refused(const std::string& job) const { return refused_.contains(job); }

 private:
  struct Job {
    UserId user = 0;
    Nanos last_seen = 0;
    Nanos stalled_until = 0;
    std::size_t size = 0;  // when it last had a seat
  };

  std::map<std::string, Job> jobs_;
  std::set<std::string> refused_;
};

}  // namespace whystall
