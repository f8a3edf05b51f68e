#pragma once

#include "config/settings.h"
#include "model/report.h"
#include "probe/tracer.h"

namespace whystall {

// Where a verdict blames the network, traces the path to that peer from the job's namespace, and
// adds what it finds. It takes 3 to 12 s for each, and they run side by side.
void trace_blamed_paths(const Settings& settings, const KeepGoing& keep_going, Report& report);

}  // namespace whystall
