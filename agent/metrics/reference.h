#pragma once

#include <string>

namespace whystall {

// The catalogue as the Markdown table of docs/reference.md.
std::string metric_reference();

}  // namespace whystall
