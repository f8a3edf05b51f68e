// Finds the changes that would speed a stalled job up, each with its gain.
//
// A setting gets the smallest value that brings nearly all of what it can. Fixes are ranked by
// their gain, but one that takes more effort is left out if an easier one gains about as much.
#pragma once

#include "stall/verdict/evidence.h"

namespace whystall {

// Fills in the verdict's fixes and what will not help, and puts each cause's fixes in its advice.
void plan_fixes(const RankContext& context, Verdict& verdict);

// ": about 1.7 times as fast", or nothing.
std::string gain_phrase(const Fix& fix);

}  // namespace whystall
