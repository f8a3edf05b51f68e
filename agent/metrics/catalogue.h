// Every metric. The exporters and docs/metrics.md are all made from this list.
#pragma once

#include <algorithm>

#include "metrics/agent_metrics.h"
#include "metrics/switch_metrics.h"

namespace whystall::metric {

inline constexpr auto kAll = [] {
  std::array<const Metric*, kOfAgents.size() + kOfSwitches.size()> all{};
  std::ranges::copy(kOfSwitches, std::ranges::copy(kOfAgents, all.begin()).out);
  return all;
}();

}  // namespace whystall::metric
