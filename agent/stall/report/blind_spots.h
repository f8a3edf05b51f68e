#pragma once

#include "stall/period.h"

namespace whystall {

// What could not be seen, of the node and of the jobs that the report has.
std::vector<BlindSpot> find_blind_spots(const Period& window, const Report& report);

}  // namespace whystall
