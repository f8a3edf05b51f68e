#pragma once

#include "stall/view/top/line.h"
#include "stall/view/top/state.h"

namespace whystall {

// Any page but the list of jobs. It brings the state's row back within the page.
Lines detail_page(const Overview& overview, TopState& state, std::size_t rows, const Style& style);

}  // namespace whystall
