// Finds the jobs that hang now, and charges their ticks to that.
//
// A rank that waits in a collective hangs only if no rank is on its way there. The ranks of other
// nodes cannot be seen, and one of them may be validating, so with any such the patience is long.
//
// Limit: a standstill that ends by itself is no hang in hindsight, and keeps the reason that its
// waits lead to.
#pragma once

#include <memory>

#include "stall/period.h"
#include "stall/track/tracker.h"

namespace whystall {

class Hangs {
 public:
  // After each frame. `latest` is the tick that it ended.
  void update(const Tracker& tracker, const Period& latest);
  void charge(Span tick, JobPeriod& job) const;

  // The processes of the jobs that stand still, and have not been looked at since.
  static std::set<Pid> to_inspect(const Tracker& tracker, Nanos now);

 private:
  std::map<std::string, std::shared_ptr<const Hang>> by_job_;
};

}  // namespace whystall
