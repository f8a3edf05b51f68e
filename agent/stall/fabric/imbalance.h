// Finds RDMA ports that carry far less than others which seem to do the same work.
//
// Nothing says what a port is for. Ports count as alike if they have the same link layer and a
// similar balance of sending and receiving, which keeps storage cards apart from those of
// collectives.
//
// Limit: an idle port has no such balance, so it is reported only if it is the one idle port of
// several, and has carried traffic before.
#pragma once

#include <vector>

#include "frame/rdma.h"
#include "stall/model/report.h"

namespace whystall {

std::vector<Finding> imbalance_findings(const RdmaPorts& ports);

}  // namespace whystall
