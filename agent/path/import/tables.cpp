// Tables whose cells have separators: the CSV of mtr and trippy, also as a spreadsheet saves it,
// and the ruled tables of trippy and WinMTR. Cells are read by their titles.
#include <fmt/core.h>

#include "base/address.h"
#include "base/maps.h"
#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

using Cells = std::vector<std::string>;
using TitledCells = std::map<std::string, std::string>;

constexpr std::size_t kWinMtrCells = 7;

// With plain bars for those that trippy draws.
std::string with_plain_bars(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const bool is_bar = line.starts_with("│") || line.starts_with("┆");
    plain += is_bar ? '|' : line[0];
    line.remove_prefix(is_bar ? std::string_view("│").size() : 1);
  }
  return plain;
}

Cells cells_of(std::string_view line, char separator) {
  Cells cells(1);
  bool quoted = false;
  for (const char c : line) {
    if (c == '"') {
      quoted = !quoted;
    } else if (c == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += c;
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  if (separator == '|') {  // what stands outside the bars is no cell
    cells.pop_back();
    if (!cells.empty()) cells.erase(cells.begin());
  }
  return cells;
}

bool is_ruling(std::string_view line) {
  return line.size() > 3 &&
         (line.starts_with("├") || line.starts_with("╞") || line.starts_with("└") ||
          (line.find_first_not_of("|-_=+: ") == std::string_view::npos &&
           line.find_first_of("-_=") != std::string_view::npos));
}

bool is_mtr_record(const Cells& cells) {
  return std::ranges::any_of(cells,
                             [](const std::string& cell) { return cell.starts_with("MTR."); });
}

// WinMTR parts the host from its loss with a dash, and numbers no hops.
bool is_winmtr_line(const Cells& cells) {
  return cells.size() == kWinMtrCells && cells[0].find(" -") != std::string::npos;
}

struct Layout {
  std::string tool;
  char separator = ',';
  Cells titles;  // in lower case
  bool has_header = true;
  bool is_framed = false;  // so that a ruling marks its end
};

// mtr printed no titles before 0.87, and had only the last time, in microseconds.
Cells usual_csv_titles(std::size_t cells) {
  Cells titles{"mtr_version", "start_time", "status", "host", "hop", "ip"};
  const Cells old{"microseconds"};
  const Cells usual{"loss%", "snt", "", "last", "avg", "best", "wrst", "stdev"};
  const Cells& figures = cells <= titles.size() + 2 ? old : usual;
  if (cells == titles.size() + figures.size() + 1) titles.emplace_back("asn");
  titles.insert(titles.end(), figures.begin(), figures.end());
  return titles;
}

std::optional<Layout> layout_at(std::string_view saved) {
  const std::string line = with_plain_bars(saved);
  const std::size_t mark = line.starts_with('|') ? 0 : line.find_first_of(",;\t");
  if (mark == std::string::npos) return std::nullopt;
  Layout layout{"mtr", line[mark], cells_of(lower_case(line), line[mark])};
  const auto has = [&](std::string_view title) {
    return std::ranges::count(layout.titles, title) > 0;
  };
  if (has("mtr_version")) return layout;
  if (has("hop") && has("ips") && has("snt")) {
    layout.tool = "trippy";
    layout.is_framed = saved.starts_with("│");
    return layout;
  }
  if (mark == 0 && is_winmtr_line(layout.titles)) {
    // Forks translate the titles. The loss is rounded, so the counts are used in its place.
    return Layout{"WinMTR",
                  '|',
                  {"host - loss", "snt", "rcv", "best", "avg", "wrst", "last"},
                  layout.titles[0].ends_with('%'),
                  true};
  }
  if (!line.starts_with("MTR.") || !has("ok")) return std::nullopt;
  layout.titles = usual_csv_titles(layout.titles.size());
  layout.has_header = false;
  return layout;
}

Result<TitledCells> titled(Cells cells, const Layout& layout) {
  Cells titles = layout.titles;
  if (layout.separator != '|') {
    // Some versions of mtr leave a blank title without a cell, and others give it one.
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    while (titles.back().empty()) titles.pop_back();  // never all: one was recognised
    if (cells.size() != titles.size()) std::erase(titles, "");
  }
  if (cells.size() != titles.size()) {
    return fail(ErrorKind::bad_input,
                fmt::format("the row has {} cells, not {}", cells.size(), titles.size()));
  }
  TitledCells row;
  for (std::size_t i = 0; i < cells.size(); ++i) row[titles[i]] = cells[i];
  return row;
}

// trippy's CSV joins a hop's addresses with colons, even IPv6's. A routed one of those starts with
// four digits, of which the first is 2, 3 or f.
Words addresses_in(std::string_view cell) {
  Words addresses;
  std::size_t colon = cell.find(':');
  while (colon != std::string_view::npos && !IpAddress::parse(cell) &&
         addresses.size() < kMostResponders) {
    const auto first = IpAddress::parse(cell.substr(0, colon));
    const std::string_view rest = cell.substr(colon + 1);
    if (first && (!first->is_ipv6() || (rest.find(':') == 4 && rest.find_first_of("23f") == 0))) {
      addresses.push_back(cell.substr(0, colon));
      cell = rest;
      colon = cell.find(':');
    } else {
      constexpr std::size_t kLongestAddress = 45;
      colon = colon < kLongestAddress ? cell.find(':', colon + 1) : std::string_view::npos;
    }
  }
  addresses.push_back(cell);
  return addresses;
}

Result<Cells> hosts_in(const TitledCells& row) {
  if (const std::string* cell = find_in(row, "host - loss")) {
    return Cells{std::string(trimmed(std::string_view(*cell).substr(0, cell->rfind(" -"))))};
  }
  const std::string* cell = find_in(row, "ips");
  if (!cell) return Cells{value_in(row, "ip")};
  if (cell->empty() || *cell == "???") return Cells{*cell};
  const std::string all_names = value_in(row, "addrs");
  const Words addresses = addresses_in(*cell);
  const Words names = split(all_names, ": ");
  Cells hosts;
  for (const std::string_view address : addresses) {
    if (!IpAddress::parse(address)) {
      return fail(ErrorKind::bad_input, fmt::format("'{}' is no address", address.substr(0, 40)));
    }
    const bool is_named =
        names.size() == addresses.size() && looks_like_a_host(names[hosts.size()]);
    hosts.push_back(fmt::format("{} ({})", is_named ? names[hosts.size()] : address, address));
  }
  return hosts;
}

Result<> add_table_row(const TitledCells& row, bool may_skip_rows, Draft& draft) {
  const auto hosts = hosts_in(row);
  if (!hosts) return Failure(hosts.error());
  const std::string* number = find_in(row, "hop");
  const double ttl = number ? parse_figure(*number).value_or(0) : draft.last_ttl() + 1;
  // mtr repeats the hop for each further responder, and trippy leaves the other cells blank.
  const bool is_further =
      !draft.path.hops.empty() && number && (number->empty() || ttl == draft.last_ttl());
  if (!is_further) {
    if (hosts->front().empty()) return fail(ErrorKind::bad_input, "the row has no host");
    Figures figures;
    for (const auto& [title, cell] : row) {
      if (auto added = add_figure(title, cell, figures); !added) return added;
    }
    if (const std::string* cell = find_in(row, "microseconds")) {
      if (auto added = add_figure("Last", *cell, figures); !added) return added;
      figures["Last"] /= 1000;
    }
    if (auto added = draft.add_row(ttl, hosts->front(), figures, may_skip_rows); !added)
      return added;
  }
  for (const std::string& host : *hosts) draft.add_responder(host);
  const bool is_trippy = row.contains("targetip");
  draft.report.target = draft.note_host(
      is_trippy ? fmt::format("{} ({})", value_in(row, "target"), row.at("targetip"))
                : value_in(row, "host"));
  return {};
}

bool is_row_of(const Layout& layout, std::string_view line, const Cells& cells) {
  if (layout.separator == '|') return line.starts_with('|');
  if (layout.tool == "mtr") return is_mtr_record(cells) || line.starts_with("MTR");
  return cells.size() > 1 && std::ranges::any_of(cells, [](const std::string& cell) {
           return IpAddress::parse(cell).has_value();
         });
}

// Whether the row is the first of another run, which a script has written to the same file.
bool starts_again(const TitledCells& row, const Draft& draft) {
  const auto ttl = parse_figure(value_in(row, "hop"));
  return ttl && draft.path.hops.size() > 1 && *ttl <= draft.first_ttl();
}

}  // namespace

Result<> read_table(Cursor& at) {
  const PastedText& text = at.text;
  const auto layout = layout_at(text[at.line]);
  if (!layout) return {};
  const std::size_t start = at.line;
  if (layout->tool == "WinMTR" && !layout->has_header) {
    return text.error_at(
        start, "WinMTR numbers no hops, so its rows cannot be read without those above them");
  }
  const PastedCommand command = command_above(at, layout->tool);
  Draft draft{{.tool = layout->tool}};
  bool skips_rows = false;
  bool is_closed = false;
  for (at.line = layout->has_header ? text.after(start) : start;
       at.line < text.size() && !is_closed; at.line = text.after(at.line)) {
    const std::string line = with_plain_bars(text[at.line]);
    if (is_ruling(line)) {
      is_closed = layout->is_framed && (line.starts_with("└") || line.starts_with("|_"));
      continue;
    }
    if (is_elision(line)) {
      skips_rows = true;
      continue;
    }
    const Cells cells = cells_of(line, layout->separator);
    const auto other = layout_at(line);
    if (!is_row_of(*layout, line, cells) || (other && other->has_header)) break;
    if (skips_rows && layout->tool == "WinMTR") break;
    const auto row = titled(cells, *layout);
    if (row && starts_again(*row, draft)) break;
    const auto added =
        row.and_then([&](const TitledCells& one) { return add_table_row(one, skips_rows, draft); });
    if (!added) return text.error_at(at.line, added.error().what);
    skips_rows = false;
  }
  if (draft.path.hops.empty()) return text.error_at(start, "the report has no hops");
  const bool is_cut = skips_rows || (layout->is_framed && !is_closed);
  add_report(draft,
             is_cut      ? Ending::open
             : is_closed ? Ending::closed
                         : Ending::unmarked,
             command, at);
  return {};
}

}  // namespace whystall
