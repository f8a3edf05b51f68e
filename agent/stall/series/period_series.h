// Which series each result goes into.
#pragma once

#include "base/address.h"
#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

// Each period is recorded once.
void record_node(const Period& period, Nanos now, SeriesStore& store);
void record_jobs(const Period& period, Nanos now, SeriesStore& store);

// Replaces the earlier ones.
void record_verdicts(const std::map<std::string, Verdict>& by_job, SeriesStore& store);

void record_own_names(const std::string& host, const std::vector<OwnAddress>& addresses,
                      SeriesStore& store);

}  // namespace whystall
