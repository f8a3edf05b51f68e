#pragma once

#include "stall/period.h"

namespace whystall {

// Cuts a period down to what its report needs, so that its size does not grow with its length.
// Totals stay exact. Of things that come and go, such as workers and neighbours, the largest stay.
void condense(Period& period);

// Likewise for a stretch of days that is kept in memory. It bounds the stacks and the sources too,
// and keeps enough steps to show rare pauses.
void condense_for_life(RankPeriod& rank);
void condense_for_life(JobPeriod& job);

}  // namespace whystall
