#pragma once

#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

void record_gpus(const Period& period, Nanos now, SeriesStore& store);

// A job's GPU time and CUDA calls. `owner` is that of its other series.
void record_job_gpus(const JobPeriod& job, const std::string& owner, SeriesStore& store);

}  // namespace whystall
