// What the readers of other tools' reports have in common.
#pragma once

#include <map>

#include "base/result.h"
#include "path/model/path.h"

namespace whystall {

inline constexpr std::array kMtrColumns{"Loss%", "Drop",  "Rcv",   "Snt",  "Last", "Best", "Avg",
                                        "Wrst",  "StDev", "Gmean", "Jttr", "Javg", "Jmax", "Jint"};
inline constexpr std::size_t kMostResponders = 256;  // of one hop
inline constexpr std::string_view kCopyItWhole = "copy the report again, whole";

// From "10.0.0.1", "name" or "name (10.0.0.1)". The name goes into the report.
std::string note_host(std::string_view host, PathReport& report);

// Finite, and from 0 to `most`. It takes mtr's "1000." and "5.0%", and a decimal comma.
std::optional<double> parse_figure(std::string_view text, double most = 1e9);

// A row of mtr's, from its cells by their column's title.
Result<PathHop> mtr_hop(double ttl, std::string_view host,
                        const std::map<std::string, double>& cells, PathReport& report);

// Fails unless it follows the hop before.
Result<> append_hop(PathHop hop, Path& path);

// Completes an mtr report. mtr does not say whether its last hop is the target, but ends in "???"
// when it is not.
void finish_mtr(std::string_view target, Path path, PathReport& report);

}  // namespace whystall
