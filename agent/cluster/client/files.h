#pragma once

#include "cluster/model/facts.h"

namespace whystall {

// Each path is a file of summaries, a folder of NODE.json files, or a folder of whystall-JOB
// folders. A bad file in a folder is among the failures, unless there is no good one.
Result<ClusterFacts> read_summaries(const std::vector<std::string>& paths);

}  // namespace whystall
