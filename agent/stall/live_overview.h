#pragma once

#include "stall/analyzer.h"
#include "stall/model/overview.h"
#include "stall/needs.h"
#include "stall/recent_ticks.h"

namespace whystall {

// The last few seconds as a report, and the last few minutes as moments.
class LiveOverview {
 public:
  // How far back the charts of a live view reach.
  static constexpr Nanos kRemembered = 120 * kSecond;

  LiveOverview(Nanos window, double threshold) : threshold_(threshold), recent_(window) {}

  void add(Frame frame) { append(analyzer_.add(std::move(frame))); }
  void add(const Period& digest);
  void finish() { append(analyzer_.finish()); }
  Needs needs() const;
  Overview overview() const;

 private:
  void append(const std::vector<Period>& ticks);

  double threshold_;
  Analyzer analyzer_{kLiveHindsight};
  RecentTicks recent_;
  std::deque<Moment> moments_;
};

}  // namespace whystall
