// mtr's report and its live screen. Columns are read by their titles, from the right, since names
// shift them and -o chooses them.
#include <fmt/format.h>

#include "base/address.h"
#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/rows.h"

namespace whystall {
namespace {

// The lines from the screen's two hosts down to its titles.
constexpr std::size_t kScreenHeadingLines = 4;
// mtr gives up sooner than this, unless it is told otherwise.
constexpr int kMostSilentRows = 16;

const Words& default_titles() {
  static const Words titles{"Loss%", "Snt", "Last", "Avg", "Best", "Wrst", "StDev"};
  return titles;
}

bool is_mtr_title(std::string_view word) { return std::ranges::count(kMtrColumns, word) > 0; }

// Empty unless the line is that of the titles.
Words titles_in(const Words& words) {
  if (words.empty() || !(words[0].ends_with("HOST:") || words[0] == "Host")) return {};
  auto first = words.end();
  while (is_mtr_title(*(first - 1))) --first;
  Words titles(first, words.end());
  // A long host name runs into the first title.
  for (const std::string_view title : kMtrColumns) {
    if ((first - 1)->ends_with(title)) titles.emplace(titles.begin(), title);
  }
  return titles;
}

// From "3.|--" or "3.", unless that starts an item of somebody's list.
std::optional<int> mtr_row_number(const Words& words) {
  if (words.empty()) return std::nullopt;
  const std::size_t dot = words[0].find('.');
  const auto number = parse_number<unsigned short>(words[0].substr(0, dot));
  if (!number) return std::nullopt;
  if (dot == std::string_view::npos) return words.size() == 1 ? number : std::nullopt;
  const std::string_view tree = words[0].substr(dot + 1);
  const bool is_item =
      tree.empty() && words.size() > 2 &&
      std::ranges::all_of(words[1], [](unsigned char c) { return std::isalpha(c) != 0; }) &&
      !parse_figure(words[2]) && !parse_figure(words.back());
  const bool is_tree = tree.empty() || tree.starts_with('|');
  return is_tree && !is_item ? number : std::nullopt;
}

// The host comes last: -y and -z put facts about its network first, and old versions a tree.
// Brackets after it hold its address or a remark, and in its place a message or a mask.
std::string host_in(WordSpan words) {
  const auto bracket = std::ranges::find_if(words, [&](std::string_view word) {
    return word.starts_with('(') || (word.starts_with('[') && words.back().ends_with(']'));
  });
  if (bracket == words.end()) return words.empty() ? "" : std::string(words.back());
  const std::string rest = joined({bracket, words.end()});
  const bool stands_alone =
      bracket == words.begin() || is_mtr_message(rest) || bracket[-1] == "???" ||
      (bracket[-1].starts_with("AS") &&
       bracket[-1].find_first_not_of("0123456789?", 2) == std::string_view::npos);
  return stands_alone ? rest : joined({bracket - 1, words.end()});
}

// The screen has no figures for a hop that has not answered.
bool is_bare_silence(const Words& words) {
  const std::string host = host_in(WordSpan(words).subspan(1));
  return host == "???" || is_mtr_message(host);
}

Result<Figures> mtr_figures(const Words& words, const Words& titles) {
  const auto cut_short = [&] {
    return fail(ErrorKind::bad_input,
                fmt::format("the row should end in figures for {}", fmt::join(titles, ", ")));
  };
  if (words.size() < titles.size() + 2) return cut_short();
  const std::size_t first_cell = words.size() - titles.size();
  if (parse_figure(words[first_cell - 1])) return cut_short();
  Figures figures;
  for (std::size_t i = 0; i < titles.size(); ++i) {
    if (words[first_cell + i] == "???" || !add_figure(titles[i], words[first_cell + i], figures))
      return cut_short();
  }
  return figures;
}

// Takes the next line too, if mail has wrapped the row.
Result<> read_mtr_row(Cursor& at, const Words& titles, bool may_skip_rows, Draft& draft) {
  Words words = row_words(at.text[at.line]);
  const int ttl = *mtr_row_number(words);
  auto figures = mtr_figures(words, titles);
  if (!figures) {
    const Words rest = row_words(at.text[at.text.after(at.line)]);
    Words whole = words;
    whole.insert(whole.end(), rest.begin(), rest.end());
    const bool is_a_row = rest.size() > 1 && mtr_row_number(rest) == ttl + 1;
    if (auto rejoined = mtr_figures(whole, titles); rejoined && !is_a_row) {
      figures = std::move(rejoined);
      words = std::move(whole);
      at.line = at.text.after(at.line);
    }
  }
  const WordSpan cells = WordSpan(words).subspan(1);
  if (!figures && is_bare_silence(words)) {
    return draft.add_row(ttl, host_in(cells), {}, may_skip_rows);
  }
  if (!figures) return Failure(figures.error());
  return draft.add_row(ttl, host_in(cells.first(cells.size() - titles.size())), *figures,
                       may_skip_rows);
}

// A further responder stands on a line under its hop. Under the last row, a word may as well be a
// greeting or the next report's label, so there it must have an address.
std::optional<std::string> further_responder(std::string_view line, bool is_under_the_last) {
  const Words words = row_words(line);
  const std::string host = host_in(words);
  const Words parts = split(host);
  const auto is_fact = [](std::string_view word) {
    return std::ranges::none_of(word, [](unsigned char c) { return std::islower(c) != 0; }) ||
           word.find('/') != std::string_view::npos || word.ends_with("nic") || word == "arin" ||
           word == "ripencc";
  };
  if (parts.empty() || parts.size() > 2 ||
      !std::ranges::all_of(WordSpan(words).first(words.size() - parts.size()), is_fact)) {
    return std::nullopt;
  }
  const bool has_address =
      parts.size() == 2 ? is_bracketed_address(parts[1]) : IpAddress::parse(host).has_value();
  const bool is_name =
      looks_like_a_host(parts[0]) ||
      (words.size() == 1 && host.find_first_of("0123456789") != std::string::npos &&
       looks_like_a_host(host + ".local") && !parse_figure(host));
  return has_address || (is_name && !is_under_the_last) ? std::optional(host) : std::nullopt;
}

// The screen starts with "SOURCE (ADDRESS) -> TARGET (ADDRESS)", or before 0.94 with the source
// alone. The time follows, and may overwrite the end.
void read_screen_heading(const Cursor& at, Draft& draft) {
  for (const std::string_view line : lines_above(at, kScreenHeadingLines)) {
    const Words words = split(line);
    if (words.size() < 3 || !words[1].starts_with('(') || !is_bracketed_address(words[1])) continue;
    const bool is_unbound = words[1] == "(0.0.0.0)" || words[1] == "(::)";
    draft.report.source = draft.note_host(joined(WordSpan(words).first(is_unbound ? 1 : 2)));
    if (words.size() > 4 && words[2] == "->") {
      const std::string_view address = words[4].substr(0, words[4].find(')') + 1);
      draft.report.target = draft.note_host(fmt::format("{} {}", words[3], address));
    }
    return;
  }
}

// Rows that were pasted without their titles are known by a share in percent and a host.
bool starts_untitled_rows(const PastedText& text, std::size_t line) {
  for (int silent = 0; silent < kMostSilentRows; ++silent, line = text.after(line)) {
    const Words words = row_words(text[line]);
    if (words.size() < 2 || !mtr_row_number(words)) return false;
    if (words[0].ends_with("|--")) return true;
    if (is_bare_silence(words)) continue;
    const auto is_figure = [](std::string_view word) { return parse_figure(word).has_value(); };
    const auto loss = std::find_if(words.begin() + 1, words.end(), is_figure);
    return words.end() - loss > 2 && (loss->ends_with('%') || *loss == "100.0") &&
           std::all_of(loss, words.end(), is_figure);
  }
  return false;
}

}  // namespace

Result<> read_mtr_text(Cursor& at) {
  const PastedText& text = at.text;
  const Words header = row_words(text[at.line]);
  if (header.size() == 3 && header[0] == "Last" && header[2] == "pings") {
    return text.error_at(at.line, "this is mtr's chart of pings, which has no figures",
                         "press d until the screen shows its columns, and copy that");
  }
  Words titles = titles_in(header);
  const bool is_titled = !titles.empty();
  if (!is_titled && !starts_untitled_rows(text, at.line)) return {};

  Draft draft{{.tool = "mtr"}};
  const PastedCommand command = command_above(at, "mtr");
  const RowNumber number_of = [](std::string_view line) {
    const Words words = row_words(line);
    return titles_in(words).empty() ? mtr_row_number(words) : 0;
  };
  Sequel sequel{at.line};
  if (is_titled) {
    if (header[0] == "Host") {
      read_screen_heading(at, draft);
    } else if (header.size() > titles.size() + 1) {
      draft.report.source = draft.note_host(header[1]);
    }
    const Words wrapped = split(text[text.after(at.line)]);
    if (std::ranges::all_of(wrapped, is_mtr_title))
      titles.insert(titles.end(), wrapped.begin(), wrapped.end());
    std::size_t first = text.after(at.line);
    while (is_elision(text[first]) ||
           (first < text.size() && std::ranges::all_of(split(text[first]), is_mtr_title)))
      first = text.after(first);
    if (!mtr_row_number(row_words(text[first])))
      return text.error_at(at.line, "the report has no hops");
    sequel.row = first;
  } else {
    titles = default_titles();
  }

  while (sequel.row) {
    at.line = *sequel.row;
    if (const auto read = read_mtr_row(at, titles, sequel.skips_rows, draft); !read) {
      return text.error_at(*sequel.row, read.error().what,
                           is_titled ? kCopyItWhole : "copy the line of column titles too");
    }
    sequel = sequel_of(text, at.line, draft.first_ttl(), draft.last_ttl(), number_of);
    for (at.line = text.after(at.line); at.line < sequel.row.value_or(text.size());
         at.line = text.after(at.line)) {
      if (is_label_line(text[at.line])) continue;
      if (const auto host = further_responder(text[at.line], !sequel.row)) {
        draft.add_responder(*host);
      } else if (!sequel.row) {
        break;
      }
    }
  }
  // mtr prints one silent row after the last that answers, so one before a cut is not the end.
  while (sequel.skips_rows && draft.path.hops.size() > 1 && draft.path.hops.back().is_silent()) {
    draft.path.hops.pop_back();
  }
  add_report(draft, sequel.skips_rows ? Ending::open : Ending::unmarked, command, at);
  return {};
}

}  // namespace whystall
