// mtr --csv, also as a spreadsheet saves it: with quotes, tabs, or semicolons and decimal commas.
#include <fmt/core.h>

#include "base/maps.h"
#include "base/text.h"
#include "path/import/formats.h"
#include "path/import/hops.h"

namespace whystall {
namespace {

using Row = std::map<std::string, std::string>;

std::vector<std::string> cells_of(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else if (c != ' ' || !cells.back().empty()) {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell.erase(cell.find_last_not_of(' ') + 1);
  return cells;
}

Result<Row> row_of(std::vector<std::string> cells, const std::vector<std::string>& titles) {
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  // Some versions leave a blank title without a cell, and others give it one.
  std::vector<std::string> used = titles;
  while (used.back().empty()) used.pop_back();  // never all: one is Mtr_Version
  if (cells.size() != used.size()) std::erase(used, "");
  if (cells.size() != used.size()) {
    return fail(ErrorKind::bad_input,
                fmt::format("the row has {} cells, not {}", cells.size(), used.size()));
  }
  Row row;
  for (std::size_t i = 0; i < cells.size(); ++i) row[used[i]] = cells[i];
  return row;
}

Result<PathHop> hop_of(const Row& row, PathReport& report) {
  std::map<std::string, double> figures;
  for (const char* title : kMtrColumns) {
    const std::string* cell = find_in(row, lower_case(title));
    if (!cell) continue;
    const auto figure = parse_figure(*cell);
    if (!figure) return fail(ErrorKind::bad_input, fmt::format("its {} is not a figure", title));
    figures[title] = *figure;
  }
  return mtr_hop(parse_figure(value_in(row, "hop")).value_or(0), value_in(row, "ip"), figures,
                 report);
}

}  // namespace

Result<> read_mtr_csv(const PastedText& text, std::size_t& line, std::vector<PathReport>& reports) {
  const std::string header = lower_case(text[line]);
  const std::size_t mark = header.find_first_of(",;\t");
  if (mark == std::string::npos || header.find("mtr_version") == std::string::npos) return {};
  const char separator = header[mark];
  const std::vector<std::string> titles = cells_of(header, separator);

  PathReport report;
  Path path;
  std::string target;
  const std::size_t start = line;
  for (line = text.skip_blank(line + 1); line < text.size(); line = text.skip_blank(line + 1)) {
    const auto cells = cells_of(text[line], separator);
    if (std::ranges::none_of(cells,
                             [](const std::string& cell) { return cell.starts_with("MTR."); }))
      break;
    const auto added = row_of(cells, titles).and_then([&](const Row& row) {
      target = value_in(row, "host");
      return hop_of(row, report).and_then([&](PathHop&& hop) {
        return append_hop(std::move(hop), path);
      });
    });
    if (!added) return text.error_at(line, added.error().what, std::string(kCopyItWhole));
  }
  if (path.hops.empty())
    return text.error_at(start, "the report has no hops", std::string(kCopyItWhole));
  finish_mtr(target, std::move(path), report);
  reports.push_back(std::move(report));
  return {};
}

}  // namespace whystall
