#pragma once

#include "stall/view/top/line.h"
#include "stall/view/top/state.h"

namespace whystall {

// Exactly `rows` lines, none wider than the style. `source` says where the frames come from.
Lines top_screen(const Overview& overview, TopState& state, const std::string& source,
                 std::size_t rows, const Style& style);

// One update, for a pipe or a file.
std::string top_update(const Overview& overview, const std::string& source, Style style);

}  // namespace whystall
