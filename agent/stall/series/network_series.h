#pragma once

#include "metrics/series.h"
#include "stall/period.h"

namespace whystall {

// Adds one tick's packets, peers, NFS calls and FUSE requests to the series.
void record_network(const Period& period, Nanos now, SeriesStore& store);

}  // namespace whystall
