#pragma once

#include <deque>

#include "stall/analyzer.h"

namespace whystall {

// For a verdict that is kept current: one tick, with room for jitter.
inline constexpr Nanos kLiveHindsight = 900 * kMillisecond;

// A window that slides. It would water down a new stall for many seconds, so a job that was
// healthy, and has stalled since up to the analyzer's latest tick, is judged on that stall alone.
class RecentTicks {
 public:
  explicit RecentTicks(Nanos length) : length_(length) {}

  void add(const Period& tick);
  void set_length(Nanos length) { length_ = length; }
  void clear() { ticks_.clear(); }

  Period total() const;
  // `window` is total().
  Report report(const Period& window, const Analyzer& analyzer, double threshold) const;
  // Of the jobs that still run. With no words, they cost far less than a report.
  std::map<std::string, Verdict> verdicts(const Analyzer& analyzer, double threshold) const;

 private:
  // By job, the ticks since each began.
  std::map<std::string, Period> new_stalls(const Analyzer& analyzer, double threshold) const;

  Nanos length_;
  std::deque<Period> ticks_;
};

}  // namespace whystall
