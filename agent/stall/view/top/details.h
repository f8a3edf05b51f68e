#pragma once

#include "stall/view/top/line.h"
#include "stall/view/top/state.h"

namespace whystall {

// Draws any page but the list of jobs. It also clamps `state.row` to the rows of that page.
Lines detail_page(const Overview& overview, TopState& state, std::size_t rows, const Style& style);

}  // namespace whystall
