#pragma once

#include <vector>

#include "stall/track/job.h"
#include "stall/track/process_tree.h"

namespace whystall {

// Tells trainers from their workers, their launchers and bystanders. Names are used where a loader
// sets them; otherwise the process tree and who wakes whom decide.
std::vector<Rank> find_ranks(TaskTable& tasks, const ProcessTree& tree, Nanos now);

}  // namespace whystall
