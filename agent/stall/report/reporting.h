#pragma once

#include "stall/model/report.h"
#include "stall/period.h"
#include "stall/verdict/verdict.h"

namespace whystall {

// `parts` has, for the jobs that ran for only a part of the window, the node's counters of that
// part.
Report make_report(const Period& window, double threshold,
                   const std::map<std::string, Period>& parts = {});
JobReport report_job(const Period& window, const JobPeriod& job, double threshold);
Verdict judge_job(const Period& window, const JobPeriod& job, double threshold, Fixes fixes);
void put_worst_first(std::vector<JobReport>& jobs);

}  // namespace whystall
