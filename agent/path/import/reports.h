// Reads path reports: ours, mtr's (text, JSON and CSV) and traceroute's.
#pragma once

#include "base/result.h"
#include "path/model/path.h"

namespace whystall {

inline constexpr std::size_t kLargestReportFile = 4 << 20;
inline constexpr std::size_t kMostReports = 256;
inline constexpr std::size_t kMostReportRows = 20'000;

// A text may hold several. `name` is for the errors, and becomes each report's `file`.
Result<std::vector<PathReport>> parse_path_reports(std::string_view saved, const std::string& name);

// "-" is standard input. The limits on reports and rows hold for all the files together.
Result<std::vector<PathReport>> load_path_reports(const std::vector<std::string>& files);

}  // namespace whystall
