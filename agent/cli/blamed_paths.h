#pragma once

#include "config/settings.h"
#include "path/model/peer_trace.h"
#include "path/probe/tracer.h"
#include "stall/model/report.h"

namespace whystall {

// Where a verdict blames the network, traces the path to that peer from the job's namespace.
// It takes 3 to 12 s for each, and they run side by side.
std::vector<PeerTrace> trace_blamed_paths(const Settings& settings, const KeepGoing& keep_going,
                                          const Report& report);

}  // namespace whystall
