#pragma once

#include <vector>

#include "frame/rdma.h"
#include "stall/model/report.h"

namespace whystall {

// The ports that carry far less than others which seem to do the same work.
std::vector<Finding> imbalance_findings(const RdmaPorts& ports);

}  // namespace whystall
