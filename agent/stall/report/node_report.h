#pragma once

#include "stall/period.h"

namespace whystall {

// Fills in the parts of a report that belong to no job: devices, interfaces, peers, mounts and
// their findings.
void report_node(const Period& window, Report& report);

}  // namespace whystall
