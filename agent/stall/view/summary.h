#pragma once

#include "stall/model/job_summary.h"
#include "view/style.h"

namespace whystall {

std::string summary_text(const JobSummary& summary, const Style& style);
std::string summary_json(const JobSummary& summary);

}  // namespace whystall
