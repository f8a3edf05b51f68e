#pragma once

#include "stall/model/overview.h"
#include "view/markup.h"

namespace whystall {

// A job's stall by hop, its GPUs' idle time and the fabric's events, on one axis. If `job` is
// empty, it has the events alone.
Html timeline_chart(const Overview& overview, const std::string& job);

// The distributions that were waited for longest.
Html latency_charts(const Latencies& latencies);

}  // namespace whystall
