#include "stall/live_overview.h"

#include "stall/report/chart_series.h"

namespace whystall {

void LiveOverview::append(const std::vector<Period>& ticks) {
  for (const Period& tick : ticks) {
    recent_.add(tick);
    moments_.push_back(moment_of(tick));
    moments_.back().latencies = latencies_in(tick);
    while (moments_.front().span.end <= tick.span.end - kRemembered) moments_.pop_front();
  }
}

void LiveOverview::add(const Period& digest) {
  analyzer_.skip_until(digest.span.end);
  append({digest});
}

Needs LiveOverview::needs() const { return needs_of(analyzer_, threshold_); }

Overview LiveOverview::overview() const {
  const Period window = recent_.total();
  return {recent_.report(window, analyzer_, threshold_), window.span, latencies_in(window),
          moments_};
}

}  // namespace whystall
