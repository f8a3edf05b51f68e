// The reports that list every probe: traceroute from Linux, the BSDs, BusyBox and switches,
// Windows' tracert, and tracepath. They share one grammar of rows (probe_row.h), and differ in what
// stands around those.
#include "base/text.h"
#include "path/import/preamble.h"
#include "path/import/probe_row.h"

namespace whystall {
namespace {

constexpr std::uint64_t kUsualProbesOfAHop = 3;
// Bounds the work on a hop that is tried with one more line at a time.
constexpr int kMostWrapsOfAHop = 16;

// tracepath numbers its rows "3:", or "3?:" where it is not sure.
bool is_tracepath_row(const Words& words) { return !words.empty() && words[0].ends_with(':'); }

// Not for a sentence such as "4 nodes are affected", nor for the wrapped end of a row. A row that
// was cut short has fewer words, and stays an error.
std::optional<int> probe_row_number(const Words& words) {
  if (words.empty()) return std::nullopt;
  const std::size_t digits = std::min(words[0].find_first_not_of("0123456789"), words[0].size());
  const auto number = parse_number<unsigned short>(words[0].substr(0, digits));
  const std::string_view mark = words[0].substr(digits);
  if (!number || !(mark.empty() || mark == ":" || mark == "?:")) return std::nullopt;
  if (words.size() == 1 || !mark.empty()) return number;
  WordSpan rest = WordSpan(words).subspan(1);
  if (words[1] == "ms" || words[1] == "msec") return std::nullopt;
  const bool starts_like_probes = holds_probes(rest.first(std::min<std::size_t>(rest.size(), 3))) ||
                                  looks_like_a_host(rest[0]) || rest[0].find_first_of("[<") == 0 ||
                                  (rest.size() > 1 && rest[1].find_first_of("([") == 0);
  return rest.size() == 1 || starts_like_probes ? number : std::nullopt;
}

// BSD and the switches give each further responder a line. Mail wraps anywhere.
bool continues_hop(const Words& words, bool lacks_probes) {
  if (words.empty() || probe_row_number(words)) return false;
  if (std::ranges::count(words, "*") == std::ssize(words))
    return lacks_probes;  // or Markdown's rule
  if (words.size() == 1 && (is_bracketed_address(words[0]) || words[0].size() == 2)) {
    return words[0].find_first_of("[!") == 0;
  }
  const bool starts_like_probes =
      starts_with_a_host(words) || words[0] == "*" || words[0].find_first_of("[(") == 0 ||
      (lacks_probes && (parse_time(words[0]) || is_time_unit(words[0])));
  return starts_like_probes && holds_probes(words);
}

// tracert's last row may have nothing but an error. Unlike a sentence that starts with a number, it
// has two spaces after that, or tracert's closing words under it.
std::optional<PathHop> nameless_refusal_at(const PastedText& text, std::size_t line, int ttl) {
  const Words words = row_words(text[line]);
  if (words.empty() || parse_number<int>(words[0]) != ttl) return std::nullopt;
  PathHop hop{{}, ttl};
  hop.refusal = nameless_refusal_in(WordSpan(words).subspan(1));
  const bool is_row = text[line].substr(words[0].size()).starts_with("  ") ||
                      !nameless_refusal_in(split(text[text.after(line)])).empty();
  return is_row && !hop.refusal.empty() && ttl <= kHighestTtl ? std::optional(hop) : std::nullopt;
}

class ProbeRowsReader {
 public:
  explicit ProbeRowsReader(Cursor& at)
      : at_(at), text_(at.text), is_tracepath_(is_tracepath_row(row_words(at.text[at.line]))) {}

  Result<> read() {
    const Cursor start{text_, at_.line, at_.taken};
    const RowNumber number_of = [&](std::string_view line) -> std::optional<int> {
      const Words words = row_words(line);
      if (is_traceroute_heading(line)) return 0;
      return is_tracepath_row(words) == is_tracepath_ ? probe_row_number(words) : std::nullopt;
    };
    for (Sequel sequel{at_.line}; sequel.row;
         sequel = sequel_of(text_, at_.line, draft_.first_ttl(), draft_.last_ttl(), number_of)) {
      at_.line = *sequel.row;
      const int ttl = *number_of(text_[at_.line]);
      const auto row = is_tracepath_ ? read_tracepath_hop(ttl) : read_hop();
      if (!row) return text_.error_at(at_.line, row.error().what);
      is_from_windows_ |= row->is_from_windows;
      PathHop hop = row->probes.hop(ttl);
      hop.refusal = row->refusal;
      if (auto added = append_hop(std::move(hop), draft_.path, sequel.skips_rows); !added) {
        return text_.error_at(*sequel.row, added.error().what);
      }
    }
    const auto refusal = nameless_refusal_at(text_, text_.after(at_.line), draft_.last_ttl() + 1);
    if (refusal && is_from_windows_) {
      draft_.path.hops.push_back(*refusal);
      at_.line = text_.after(at_.line);
    }
    const bool has_arrived = is_tracepath_ ? tracepath_has_arrived() : ios_has_arrived(start);
    ++at_.line;
    std::string& tool = draft_.report.tool;
    tool = is_tracepath_ ? "tracepath" : is_from_windows_ ? "tracert" : "traceroute";
    if (!is_tracepath_ && !read_traceroute_heading(start, draft_) && is_from_windows_) {
      read_windows_heading(start, draft_);
    }
    add_report(draft_, has_arrived ? Ending::arrived : Ending::open, command_above(start, tool),
               at_);
    return {};
  }

 private:
  // Leaves the cursor on the hop's last line.
  Result<ProbeRow> read_hop() {
    Words words = row_words(text_[at_.line]);
    words.erase(words.begin());
    const std::uint64_t usual =
        draft_.path.hops.empty() ? kUsualProbesOfAHop : draft_.path.hops.back().sent;
    auto row = row_from(words);
    for (int wraps = 0; wraps < kMostWrapsOfAHop; ++wraps) {
      const bool lacks_probes = !row || row->probes.losses().sent < usual;
      std::size_t line = next_unlabelled(at_.line);
      // Past a blank line, a hop that has all its probes is followed by something else.
      if (!lacks_probes && !draft_.path.hops.empty() && text_[line - 1].empty()) break;
      Words more = row_words(text_[line]);
      const bool continues = continues_hop(more, lacks_probes);
      if (!continues && (more.empty() || probe_row_number(more) || (row && !lacks_probes))) break;
      Words whole = words;
      whole.insert(whole.end(), more.begin(), more.end());
      // A line that goes on in no plain way is tried with the one after it.
      while (continues_hop(more = row_words(text_[next_unlabelled(line)]), !continues)) {
        whole.insert(whole.end(), more.begin(), more.end());
        line = next_unlabelled(line);
      }
      auto longer = row_from(whole);
      if (!continues &&
          (!longer || (row && longer->probes.losses().sent == row->probes.losses().sent)))
        break;
      at_.line = line;
      words = std::move(whole);
      row = std::move(longer);
    }
    return row;
  }

  Result<ProbeRow> row_from(const Words& words) {
    ProbeRow row;
    return read_probes(words, draft_, row).map([&] { return std::move(row); });
  }

  std::size_t next_unlabelled(std::size_t line) const {
    line = text_.after(line);
    while (is_label_line(text_[line])) line = text_.after(line);
    return line;
  }

  // Each answer has a line of its own, with remarks after its time. A line with no time stands for
  // three probes with no answer, but that of the local MTU has a question mark and is no probe.
  Result<ProbeRow> read_tracepath_hop(int ttl) {
    ProbeRow row;
    for (;; at_.line = text_.after(at_.line)) {
      const Words words = row_words(text_[at_.line]);
      const auto time = std::ranges::find_if(
          words, [](std::string_view word) { return parse_time_with_unit(word).has_value(); });
      const bool is_local = words.size() > 1 && words[1].starts_with('[');
      // A router that finds a probe too big answers for the hop before, and the probe is sent
      // again.
      const bool is_too_big = words.end() - time > 2 && time[1] == "pmtu";
      if (time != words.end() && !is_local && !is_too_big) {
        Words probe(words.begin() + 1, time + 1);
        if (words.back().starts_with('!')) probe.push_back(words.back());
        if (auto read = read_probes(probe, draft_, row); !read) return Failure(read.error());
      } else if (!is_local && !is_too_big) {
        const auto has_digit = [](std::string_view word) {
          return word.find_first_of("0123456789.") != std::string_view::npos;
        };
        if (words.size() < 2 || std::any_of(words.begin() + 1, words.end(), has_digit) ||
            (words.size() == 2 && (words[1][0] & 0x80) == 0)) {
          return fail(ErrorKind::bad_input, "the line ends before the time");
        }
        row.probes.add_losses(kUsualProbesOfAHop);
      }
      const Words next = row_words(text_[text_.after(at_.line)]);
      const bool is_another_run =
          ttl == 1 && next.size() > 1 && next[1].starts_with('[') && row.probes.losses().sent > 0;
      if (!is_tracepath_row(next) || probe_row_number(next) != ttl || is_another_run) break;
    }
    if (row.probes.losses().sent == 0) return fail(ErrorKind::bad_input, "the hop is cut short");
    return row;
  }

  // The word is translated, but only then does the summary count the hops there and back.
  bool tracepath_has_arrived() const {
    Words numbers = split(text_[text_.after(at_.line)]);
    std::erase_if(numbers, [](std::string_view word) { return !parse_number<int>(word); });
    return row_words(text_[at_.line]).back() == "reached" ||
           (numbers.size() == 3 && parse_number<int>(numbers[1]) == draft_.last_ttl());
  }

  // A router that is the target answers IOS from the port that the probe came in at. So the sign is
  // that the prompt came back after a whole row, with hops to spare.
  bool ios_has_arrived(const Cursor& start) const {
    constexpr int kHighestTtlOfIos = 30;
    const std::string_view below = text_[text_.after(at_.line)];
    const std::size_t sign = below.find_first_of("#> ");
    const auto sets_a_limit = [](std::string_view line) {
      return line.find(" ttl ") != std::string_view::npos;
    };
    return text_[at_.line].find(" msec") != std::string_view::npos && sign > 0 &&
           sign != std::string_view::npos && below[sign] != ' ' && below[0] != '<' &&
           draft_.path.hops.back().sent >= draft_.path.hops.front().sent &&
           draft_.last_ttl() < kHighestTtlOfIos &&
           std::ranges::none_of(lines_above(start, kHeadingLines), sets_a_limit);
  }

  Cursor& at_;
  const PastedText& text_;
  const bool is_tracepath_;
  bool is_from_windows_ = false;
  Draft draft_;
};

// With no heading above it, only a line that reads well as a hop starts a report.
bool starts_probe_rows(const Cursor& at, const Words& words) {
  Draft scratch;
  ProbeRow row;
  const WordSpan rest = WordSpan(words).subspan(1);
  if (is_tracepath_row(words)) {
    return rest.size() > 1 &&
           (words[0].ends_with("?:") || (looks_like_a_host(rest[0]) && holds_probes(rest)));
  }
  if (read_traceroute_heading(at, scratch)) return true;
  if (!read_probes(rest, scratch, row))
    return holds_probes(rest) && (starts_with_a_host(rest) ||
                                  holds_probes(rest.first(std::min<std::size_t>(rest.size(), 2))));
  return holds_probes(rest) || read_windows_heading(at, scratch);
}

bool has_rows_below(const PastedText& text, std::size_t line) {
  for (std::size_t tried = 0; tried < kHeadingLines; ++tried) {
    line = text.after(line);
    if (probe_row_number(row_words(text[line]))) return true;
  }
  return false;
}

}  // namespace

Result<> read_probe_rows(Cursor& at) {
  const std::string_view line = at.text[at.line];
  if (line.find("hops max") != std::string_view::npos && is_traceroute_heading(line) &&
      !has_rows_below(at.text, at.line)) {
    return at.text.error_at(at.line, "the report has no hops");
  }
  if (const auto refusal = nameless_refusal_at(at.text, at.line, 1)) {
    if (Draft draft{{.tool = "tracert"}, {.hops = {*refusal}}}; read_windows_heading(at, draft)) {
      ++at.line;
      add_report(draft, Ending::open, {}, at);
      return {};
    }
  }
  const Words words = row_words(line);
  if (!probe_row_number(words) || is_traceroute_heading(line) || !starts_probe_rows(at, words))
    return {};
  return ProbeRowsReader(at).read();
}

}  // namespace whystall
