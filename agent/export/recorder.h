// Which series each result goes into.
#pragma once

#include "analysis/period.h"
#include "export/series.h"

namespace whystall {

// Each period is recorded once.
void record_node(const Period& period, Nanos now, SeriesStore& store);
void record_jobs(const Period& period, Nanos now, SeriesStore& store);

// Replaces the verdicts with those of the jobs that still ran in `latest`.
void record_verdicts(const Report& report, const Period& latest, SeriesStore& store);

}  // namespace whystall
