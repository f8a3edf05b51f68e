// What the counters of RDMA ports cannot show.
#pragma once

#include <vector>

#include "frame/rdma.h"
#include "stall/model/report.h"

namespace whystall {

// A node's cards are alike, so each blind spot names all the ports that have it.
std::vector<BlindSpot> fabric_blind_spots(const RdmaPorts& ports);

}  // namespace whystall
