#pragma once

#include <string>

#include "stall/model/report.h"
#include "view/style.h"

namespace whystall {

// The answer first, then the proof, what was ruled out, the fix and what could not be seen.
std::string report_text(const Report& report, const Style& style);

}  // namespace whystall
