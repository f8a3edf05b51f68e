#pragma once

#include "cluster/model/report.h"

namespace whystall {

// The facts must have a bill. An array's tasks make one line.
Bill rank_losses(const ClusterFacts& facts);

}  // namespace whystall
