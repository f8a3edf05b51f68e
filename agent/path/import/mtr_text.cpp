// mtr --report and --report-wide. Columns are read by their titles, from the right, since names
// shift them and -o chooses them.
#include <fmt/format.h>

#include "base/address.h"
#include "base/text.h"
#include "path/import/formats.h"
#include "path/import/hops.h"

namespace whystall {
namespace {

using Words = std::vector<std::string_view>;

std::vector<std::string> titles_in(const Words& words) {
  auto first = words.end();
  while (first != words.begin() && std::ranges::count(kMtrColumns, *(first - 1)) > 0) --first;
  std::vector<std::string> titles(first, words.end());
  // A long host name runs into the first title.
  for (const std::string_view title : kMtrColumns) {
    if (first != words.begin() && (first - 1)->ends_with(title))
      titles.emplace(titles.begin(), title);
  }
  return titles;
}

// "3.|--" or "3."
std::optional<double> row_number(std::string_view word) {
  if (word.ends_with("|--")) word.remove_suffix(3);
  if (!word.ends_with('.')) return std::nullopt;
  const auto number = parse_number<unsigned short>(word.substr(0, word.size() - 1));
  return number ? std::optional<double>(*number) : std::nullopt;
}

// Without the AS number that -z puts first, or the tree that old versions draw.
std::string host_in(Words words) {
  std::erase_if(words, [](std::string_view word) {
    const bool is_as = word.starts_with("AS") && word.size() > 2 &&
                       word.find_first_not_of("0123456789?", 2) == std::string_view::npos;
    return is_as || word.find_first_not_of("|`-+") == std::string_view::npos;
  });
  return fmt::format("{}", fmt::join(words, " "));
}

Result<PathHop> read_row(const Words& words, const std::vector<std::string>& titles,
                         PathReport& report) {
  const auto cut_short = [&] {
    return fail(ErrorKind::bad_input,
                fmt::format("the row should end in figures for {}", fmt::join(titles, ", ")));
  };
  if (words.size() < titles.size() + 2) return cut_short();
  const auto first_cell = words.end() - std::ssize(titles);
  std::map<std::string, double> cells;
  for (auto word = first_cell; word != words.end(); ++word) {
    const std::string& title = titles[static_cast<std::size_t>(word - first_cell)];
    const auto figure = parse_figure(*word);
    if (!figure || (word->ends_with('%') && title != "Loss%")) return cut_short();
    cells[title] = *figure;
  }
  return mtr_hop(*row_number(words[0]), host_in({words.begin() + 1, first_cell}), cells, report);
}

// A further responder stands alone on a line under its hop.
bool is_further_responder(const std::string& host) {
  const Words words = split(host);
  const auto is_host = [](std::string_view word) {
    return std::ranges::all_of(word, [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view(".:-_").find(static_cast<char>(c)) != std::string_view::npos;
    });
  };
  return (words.size() == 1 || (words.size() == 2 && words[1].starts_with('('))) &&
         is_host(words[0]) && !words[0].ends_with(':') && !words[0].ends_with('.');
}

}  // namespace

Result<> read_mtr_text(const PastedText& text, std::size_t& line,
                       std::vector<PathReport>& reports) {
  const Words header = split(text[line]);
  if (header.empty()) return {};
  const std::size_t first_row = text.skip_blank(line + 1);
  const bool is_titled = header[0] == "HOST:" || header[0] == "Host";
  // A report may be pasted without its titles. mtr's default columns are then assumed.
  const bool is_bare = header[0].ends_with("|--") && row_number(header[0]);
  const std::vector<std::string> titles =
      is_bare ? std::vector<std::string>{"Loss%", "Snt", "Last", "Avg", "Best", "Wrst", "StDev"}
              : titles_in(header);
  if (!is_bare && (!is_titled || titles.empty())) return {};

  PathReport report;
  if (header[0] == "HOST:" && header.size() > titles.size() + 1) {
    report.source = note_host(header[1], report);
  }
  Path path;
  const std::size_t start = line;
  for (line = is_bare ? line : first_row; line < text.size(); line = text.skip_blank(line + 1)) {
    const Words words = split(text[line]);
    if (words.empty() || text[line].find("[MPLS") != std::string::npos) continue;
    if (const auto number = row_number(words[0])) {
      if (*number == 1 && !path.hops.empty()) break;
      const auto added = read_row(words, titles, report).and_then([&](PathHop&& hop) {
        return append_hop(std::move(hop), path);
      });
      if (!added) return text.error_at(line, added.error().what, std::string(kCopyItWhole));
      continue;
    }
    const std::string host = host_in(words);
    const std::size_t next = text.skip_blank(line + 1);
    // A lone word between two rows is a further responder. Under the last row it may be a greeting
    // or the next report's label, so there it must look like an address.
    const Words below = next < text.size() ? split(text[next]) : Words();
    const bool is_inside =
        !below.empty() && (row_number(below[0]) > 1 ||
                           (below.size() == 1 && below[0].find('.') != std::string_view::npos));
    if (path.hops.empty() || !is_further_responder(host) || parse_figure(host) ||
        (!is_inside && !IpAddress::parse(host) && !host.ends_with(')'))) {
      if (words.size() == 1 && std::isdigit(static_cast<unsigned char>(words[0][0])) != 0) {
        return text.error_at(line, "the row is cut short", std::string(kCopyItWhole));
      }
      break;
    }
    auto& others = path.hops.back().others;
    std::string address = note_host(host, report);
    if (address != path.hops.back().address && others.size() < kMostResponders) {
      others.push_back({std::move(address)});
    }
  }
  if (path.hops.empty())
    return text.error_at(start, "the report has no hops", std::string(kCopyItWhole));
  finish_mtr("", std::move(path), report);
  reports.push_back(std::move(report));
  return {};
}

}  // namespace whystall
