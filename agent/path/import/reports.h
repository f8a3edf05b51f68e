// Reads path reports: ours, and those of the tools that formats.h lists.
//
// Reports arrive pasted into mail and tickets, so a file may hold several with other text around
// them. Each line is offered to the reader of each format, and skipped if none takes it. Once a
// report has begun, damage in it is an error that names the line.
#pragma once

#include "base/result.h"
#include "path/model/path.h"

namespace whystall {

// These bound the time and memory of `explain`, whose rules compare reports pair by pair.
inline constexpr std::size_t kLargestReportFile = 4 << 20;
inline constexpr std::size_t kMostReports = 256;
inline constexpr std::size_t kMostReportRows = 20'000;

// A text may hold several. `name` is for the errors, and becomes each report's `file`. A report's
// notes say what had to be assumed about it.
Result<std::vector<PathReport>> parse_path_reports(std::string_view saved, const std::string& name);

// "-" is standard input. The limits on reports and rows hold for all the files together.
Result<std::vector<PathReport>> load_path_reports(const std::vector<std::string>& files);

}  // namespace whystall
