#pragma once

#include "stall/model/report.h"
#include "stall/period.h"
#include "stall/verdict/verdict.h"

namespace whystall {

Report make_report(const Period& window, double threshold);
JobReport report_job(const Period& window, const JobPeriod& job, double threshold);
Verdict judge_job(const Period& window, const JobPeriod& job, double threshold, Fixes fixes);
void put_worst_first(std::vector<JobReport>& jobs);

}  // namespace whystall
