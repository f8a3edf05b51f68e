#pragma once

#include <vector>

#include "frame/node.h"
#include "host/cgroups.h"

namespace whystall {

// Adds the limits and throttling counters of these cgroups, and of every ancestor that sets one.
void read_limits(const CgroupLayout& layout, const std::vector<CgroupPaths>& cgroups,
                 NodeCounters& into);

}  // namespace whystall
