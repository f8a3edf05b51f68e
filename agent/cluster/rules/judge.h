#pragma once

#include "cluster/model/report.h"

namespace whystall {

ClusterReport judge_cluster(ClusterFacts facts, const ClusterRules& rules);

}  // namespace whystall
