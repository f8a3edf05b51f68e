#pragma once

#include <string>

namespace whystall {

// The catalogue as the Markdown table of docs/metrics.md.
std::string metric_reference();

}  // namespace whystall
