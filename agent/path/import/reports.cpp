#include "path/import/reports.h"

#include <unistd.h>

#include <fmt/core.h>

#include "base/files.h"
#include "path/import/formats.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

constexpr std::string_view kFormats =
    "give the output of whystall path --json, mtr, traceroute, tracepath, trippy, tracert, "
    "pathping or WinMTR";

std::size_t rows_in(const std::vector<PathReport>& reports) {
  std::size_t rows = 0;
  for (const PathReport& report : reports) {
    for (const Path& path : report.paths) {
      for (const PathHop& hop : path.hops) rows += 1 + hop.others.size();
    }
  }
  return rows;
}

Result<> check_size(const std::vector<PathReport>& reports) {
  if (reports.size() <= kMostReports && rows_in(reports) <= kMostReportRows) return {};
  return fail(ErrorKind::bad_input,
              fmt::format("with {}, there are more than {} reports or {} hops", reports.back().file,
                          kMostReports, kMostReportRows),
              "explain fewer at a time");
}

}  // namespace

Result<std::vector<PathReport>> parse_path_reports(std::string_view saved,
                                                   const std::string& name) {
  const PastedText text(saved, name);
  Cursor at{text};
  while (at.line < text.size() && at.reports.size() <= kMostReports) {
    // A reader that finds its shape at the line takes all that belongs to it.
    const std::size_t start = at.line;
    for (const auto read : {read_json, read_mtr_xml, read_mtr_text, read_table, read_mtr_raw,
                            read_updates, read_pathping, read_probe_rows}) {
      if (at.line != start) break;
      if (auto outcome = read(at); !outcome) return Failure(outcome.error());
    }
    if (at.line == start) {
      if (!at.reports.empty() && holds_a_row(text[start])) {
        return text.error_at(start, "this looks like a row of a report, but cannot be read as one",
                             "take away what was written around the row, or the whole line");
      }
      at.line = text.after(start);
    } else {
      at.taken = at.line;
    }
  }
  std::vector<PathReport>& reports = at.reports;
  for (PathReport& report : reports) report.file = name;
  if (!reports.empty()) return check_size(reports).map([&] { return std::move(reports); });
  if (const auto first = text.first_with_words()) {
    return text.error_at(*first, "this is no path report that we know", kFormats);
  }
  return fail(ErrorKind::bad_input, name + " is empty", std::string(kFormats));
}

Result<std::vector<PathReport>> load_path_reports(const std::vector<std::string>& files) {
  std::vector<PathReport> all;
  for (const std::string& file : files) {
    const std::string name = file == "-" ? "standard input" : file;
    const auto text = file == "-" ? read_all(STDIN_FILENO, name, kLargestReportFile)
                                  : read_file(file, kLargestReportFile);
    if (!text) return fail(ErrorKind::bad_input, text.error().what, std::string(kFormats));
    auto reports = parse_path_reports(*text, name);
    if (!reports) return reports;
    std::ranges::move(*reports, std::back_inserter(all));
    if (auto fits = check_size(all); !fits) return Failure(fits.error());
  }
  return all;
}

}  // namespace whystall
