// Several jobs' summaries, as of an array's tasks. The one that lost the most comes first.
#pragma once

#include "stall/view/summary.h"

namespace whystall {

std::string summaries_text(std::vector<JobSummary> summaries, const Style& style);
// The first one's object, with the rest in its `others`.
std::string summaries_json(std::vector<JobSummary> summaries);

}  // namespace whystall
