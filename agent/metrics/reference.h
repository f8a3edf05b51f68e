#pragma once

#include <span>
#include <string>

#include "metrics/metric.h"

namespace whystall {

// The Markdown table that `whystall metrics` prints, and that docs/reference.md holds.
std::string metric_reference(std::span<const Metric* const> metrics);

}  // namespace whystall
