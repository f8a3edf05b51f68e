#pragma once

#include <vector>

#include "metrics/metric.h"

namespace whystall {

// Every metric of the agent and of whystall-gnmi, in the order of the reference.
std::vector<const Metric*> metric_catalogue();

}  // namespace whystall
