#pragma once

#include "stall/period.h"

namespace whystall {

// Cuts a period down to what its report needs, so that its size does not grow with its length.
// Totals stay exact. Of things that come and go, such as workers and neighbours, the largest stay.
void condense(Period& period);

}  // namespace whystall
