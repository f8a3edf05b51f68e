// Turns a profile of lost time into the lines that a report names.
#pragma once

#include "stall/accounting/ledger.h"

namespace whystall {

CodeStack lines_from(const SharedFrame& top);

// The largest first.
std::vector<LostStack> lost_stacks(const CodeProfile& profile);

// Stacks are summed by their innermost function and the user's nearest one. Small shares are left
// out.
std::vector<CodeShare> code_shares(const std::vector<LostStack>& stacks, double lost_seconds);

}  // namespace whystall
