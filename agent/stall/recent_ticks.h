#pragma once

#include <deque>

#include "stall/analyzer.h"
#include "stall/verdict/verdict.h"

namespace whystall {

// The hindsight of a verdict that is kept current. It is just under a tick, so that the next frame
// settles a tick even if it comes a little early.
inline constexpr Nanos kLiveHindsight = 900 * kMillisecond;

// The sliding window behind a live verdict. Its average would hide a new stall for many seconds. So
// a job that was healthy, and has stalled in every tick since, is judged on those ticks alone.
class RecentTicks {
 public:
  explicit RecentTicks(Nanos length) : length_(length) {}

  void add(const Period& tick);
  void set_length(Nanos length) { length_ = length; }
  void clear() { ticks_.clear(); }

  Period total() const;
  // `window` is total().
  Report report(const Period& window, const Analyzer& analyzer, double threshold) const;
  // For the jobs that still run. They have no evidence or advice, so cost far less than a report.
  std::map<std::string, Verdict> verdicts(const Analyzer& analyzer, double threshold) const;
  // The same for these jobs, with their words.
  std::map<std::string, Verdict> explain(const std::map<std::string, Fixes>& jobs,
                                         const Analyzer& analyzer, double threshold) const;

 private:
  // For each job with a new stall, the ticks since that began.
  std::map<std::string, Period> new_stalls(const Analyzer& analyzer, double threshold) const;

  Nanos length_;
  std::deque<Period> ticks_;
};

}  // namespace whystall
