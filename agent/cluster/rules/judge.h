#pragma once

#include "cluster/model/report.h"

namespace whystall {

// Fails if the name of the job that is asked for is ambiguous.
Result<ClusterReport> judge_cluster(ClusterFacts facts, const ClusterRules& rules);

}  // namespace whystall
