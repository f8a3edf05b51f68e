// Windows' pathping, in any language. It lists the route, from the source as hop 0, and then lists
// it again with figures:
//
//   2    2ms    16/ 100 = 16%     3/ 100 =  3%  name [192.0.2.1]
//
// The first share is what was measured. The second, and the lines between the rows, are pathping's
// own guess at the place.
#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

// Between the two lists: a notice, two lines of titles, and a link's line. Mail may wrap each.
constexpr int kMostPathpingAsides = 8;
// The number, the time, and three figures for each of the two shares.
constexpr std::size_t kPathpingCells = 8;

Words pathping_cells(std::string_view line) {
  Words cells;
  for (const std::string_view word : row_words(line)) {
    std::ranges::copy(split(word, "/="), std::back_inserter(cells));
  }
  return cells;
}

std::optional<int> pathping_row_number(std::string_view line) {
  const Words cells = pathping_cells(line);
  const bool is_row = cells.size() > 2 && line.find('/') != std::string_view::npos &&
                      (cells[1] == "---" || parse_time_with_unit(cells[1])) &&
                      parse_figure(cells[2]);
  return is_row ? parse_number<unsigned short>(cells[0]) : std::nullopt;
}

bool is_source_row(const Words& words) {
  return !words.empty() && words[0] == "0" &&
         ((words.size() == 2 && looks_like_a_host(words[1])) ||
          (words.size() == 3 && is_bracketed_address(words[2])));
}

Result<> read_pathping_row(Cursor& at, bool may_skip_rows, Draft& draft) {
  Words cells = pathping_cells(at.text[at.line]);
  const Words rest = row_words(at.text[at.text.after(at.line)]);
  const bool is_wrapped =
      !rest.empty() &&
      (cells.size() == kPathpingCells ? looks_like_a_host(rest[0]) : is_bracketed_address(rest[0]));
  if (is_wrapped) {
    cells.insert(cells.end(), rest.begin(), rest.end());
    at.line = at.text.after(at.line);
  }
  const WordSpan host = WordSpan(cells).subspan(std::min(cells.size(), kPathpingCells));
  if (host.empty() || !cells[kPathpingCells - 1].ends_with('%') ||
      (host.size() > 1 && !is_bracketed_address(host[1]))) {
    return fail(ErrorKind::bad_input, "the row should have two shares and a host");
  }
  Figures figures;
  if (const auto time = parse_time_with_unit(cells[1])) figures["Avg"] = *time;
  // Where nothing answered, pathping names the source again, with no address.
  const bool is_silent =
      host.back() == "[0.0.0.0]" || host.back() == "[::]" || host[0] == "0.0.0.0";
  return add_figure("Drop", cells[2], figures)
      .and_then([&] { return add_figure("Snt", cells[3], figures); })
      .and_then([&] {
        return draft.add_row(
            *parse_figure(cells[0]),
            is_silent ? "" : joined(host.first(std::min<std::size_t>(host.size(), 2))), figures,
            may_skip_rows);
      });
}

}  // namespace

Result<> read_pathping(Cursor& at) {
  const PastedText& text = at.text;
  const Words first = row_words(text[at.line]);
  if (!is_source_row(first) && !pathping_row_number(text[at.line])) return {};
  const std::size_t start = at.line;
  const PastedCommand command = command_above(at, "pathping");
  Draft draft{{.tool = "pathping"}};
  if (is_source_row(first)) {
    read_windows_heading(at, draft);
    draft.report.source = draft.note_host(joined(WordSpan(first).subspan(1)));
  }
  for (int asides = 0; !pathping_row_number(text[at.line]); at.line = text.after(at.line)) {
    const Words words = split(text[at.line]);
    asides = !words.empty() && parse_number<std::uint8_t>(words[0]) ? 0 : asides + 1;
    if (at.line == text.size() || asides > kMostPathpingAsides) {
      return text.error_at(start, "pathping's route has no statistics under it",
                           "wait until pathping has printed them, and copy the report whole");
    }
  }
  const RowNumber number_of = [](std::string_view line) {
    return is_source_row(row_words(line)) ? 0 : pathping_row_number(line);
  };
  for (Sequel sequel{at.line}; sequel.row;
       sequel = sequel_of(text, at.line, draft.first_ttl(), draft.last_ttl(), number_of)) {
    at.line = *sequel.row;
    if (const auto read = read_pathping_row(at, sequel.skips_rows, draft); !read) {
      return text.error_at(*sequel.row, read.error().what);
    }
  }
  ++at.line;
  add_report(draft, Ending::open, command, at);
  return {};
}

}  // namespace whystall
