// Charts made of characters.
#pragma once

#include <functional>
#include <optional>

#include "stall/model/overview.h"
#include "stall/view/top/line.h"

namespace whystall {

// A rank's time from 0 to all of it, filled by what it lost at each hop.
void add_hop_bar(Line& line, const RankReport& rank, std::size_t cells, const Style& style);
Line hop_legend(const Style& style);

// A cell for each of the last moments, at a level from 0 to 1; blank where it is not known.
using LevelIn = std::function<std::optional<double>(const Moment&)>;
std::string sparkline(const Overview& overview, std::size_t cells, const Style& style,
                      const LevelIn& level_in);

// A histogram, and beside it a heat map of the same bands over time. At most `rows` lines.
Lines latency_plot(const Overview& overview, const SourceKey& key, std::size_t rows,
                   const Style& style);

}  // namespace whystall
