#pragma once

#include <vector>

#include "host/cgroups.h"
#include "model/node.h"

namespace whystall {

// Adds the limits and throttling counters of these cgroups, and of every ancestor that sets one.
void read_limits(const CgroupLayout& layout, const std::vector<CgroupPaths>& cgroups,
                 NodeCounters& into);

}  // namespace whystall
