#pragma once

#include "stall/model/job_summary.h"
#include "stall/report/job_life.h"

namespace whystall {

// By the rules that judge a live window, so that the two agree. `once_stalled` has the reasons that
// are told even if the job was healthy on the whole. The time and the host are left to the caller.
JobSummary sum_up(const JobLife& life, const std::set<Reason>& once_stalled, double threshold);

}  // namespace whystall
