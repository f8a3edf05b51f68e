#pragma once

#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

void record_rdma_totals(const RdmaPortKey& key, const RdmaPort& port, SeriesStore& store);
// One tick's RDMA counters and bursts.
void record_fabric(const Period& period, Nanos now, SeriesStore& store);

// These replace the gauges with those of the last while.
void record_fabric_findings(const RdmaPorts& window, const std::vector<Finding>& findings,
                            SeriesStore& store);
void record_burst_peaks(const BurstTable& window, SeriesStore& store);

}  // namespace whystall
