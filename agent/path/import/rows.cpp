#include "path/import/rows.h"

#include <fmt/format.h>

#include "base/address.h"
#include "base/text.h"

namespace whystall {
namespace {

// Enough for every responder of a hop, each with its labels.
constexpr int kMostLinesBetweenRows = 300;
// Prose, or more long remarks than this, parts two excerpts, which need not be of one trace.
constexpr int kMostSentencesBetweenRows = 2;
constexpr std::size_t kWordsOfASentence = 5;

}  // namespace

Words row_words(std::string_view line) {
  for (const std::string_view mark : {"<-", "<<", "<=", "←", " //", " #", "^C", "</", "[/", "{"}) {
    line = line.substr(0, line.find(mark));
  }
  return split(line);
}

std::string joined(WordSpan words) { return fmt::format("{}", fmt::join(words, " ")); }

std::optional<double> parse_figure(std::string_view text, double most) {
  std::string digits(text.ends_with('%') ? text.substr(0, text.size() - 1) : text);
  std::ranges::replace(digits, ',', '.');
  const auto value = parse_number<double>(digits);
  return value && *value >= 0 && *value <= most ? value : std::nullopt;
}

std::optional<double> parse_time(std::string_view text) {
  if (text.ends_with('%')) return std::nullopt;
  if (!text.starts_with('<')) return parse_figure(text);
  const auto bound = parse_figure(text.substr(1));
  return bound ? std::optional(*bound / 2) : std::nullopt;
}

bool is_time_unit(std::string_view word) {
  // A file in the wrong code page has question marks for the letters.
  const auto is_foreign = [](char c) { return (c & 0x80) != 0 || c == '?'; };
  return word == "ms" || word == "msec" ||
         (word.size() > 1 && std::ranges::all_of(word, is_foreign));
}

std::optional<double> parse_time_with_unit(std::string_view word) {
  const std::size_t unit = std::min(word.find_first_not_of("<0123456789.,"), word.size());
  return is_time_unit(word.substr(unit)) ? parse_time(word.substr(0, unit)) : std::nullopt;
}

bool looks_like_a_host(std::string_view word) {
  const auto is_of_a_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '-' || c == '_' || c == '*';
  };
  return IpAddress::parse(word) ||
         (word.find('.') != std::string_view::npos && !word.starts_with('.') &&
          !word.ends_with('.') && !parse_figure(word) && std::ranges::all_of(word, is_of_a_name));
}

bool is_bracketed_address(std::string_view word) {
  if (!(word.starts_with('(') && word.ends_with(')')) &&
      !(word.starts_with('[') && word.ends_with(']'))) {
    return false;
  }
  const std::string_view inner = word.substr(1, word.size() - 2);
  return looks_like_a_host(inner) || std::ranges::count(inner, ':') >= 2;
}

bool starts_with_a_host(WordSpan words) {
  return !words.empty() &&
         (looks_like_a_host(words[0]) || (words.size() > 1 && is_bracketed_address(words[1])));
}

bool is_label_line(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of("[<|`+- "), line.size()));
  return line.starts_with("MPLS") || line.starts_with("Label=");
}

bool is_elision(std::string_view line) {
  const std::string lower = lower_case(line);
  const Words words = split(lower, " .,-[]()<>");
  const bool has_dots = line.find("..") != std::string_view::npos ||
                        line.find(". .") != std::string_view::npos || line == ".";
  if (words.empty()) return has_dots;
  if (words[0] == "⋮") return true;
  const bool is_bracketed =
      std::string_view("[(<").find(line[line.find_first_not_of(". ")]) != std::string_view::npos &&
      std::string_view("])>").find(line[line.find_last_not_of(". ")]) != std::string_view::npos;
  const bool tells_of_a_cut = std::ranges::any_of(words, [](std::string_view word) {
    return word == "snip" || word == "snipped" || word == "truncated" || word == "omitted" ||
           word == "skipped" || word == "elided";
  });
  const bool starts_with_dots = has_dots && line.substr(0, 2).find('.') != std::string_view::npos;
  return (starts_with_dots && is_bracketed) ||
         (tells_of_a_cut && words.size() < kWordsOfASentence &&
          (starts_with_dots || is_bracketed || words.size() == 1));
}

bool is_prose(std::string_view line) {
  const Words words = split(line);
  if (words.size() < 2 || starts_with_a_host(words) || line.starts_with("←") ||
      line.starts_with("↑") ||
      (std::isalpha(static_cast<unsigned char>(line[0])) == 0 && (line[0] & 0x80) == 0)) {
    return false;
  }
  // mtr's own lines start with a label, or with facts about a network.
  return line.ends_with(':') ||
         (words.size() >= kWordsOfASentence && !words[0].ends_with(':') && !line.starts_with("AS"));
}

bool holds_a_row(std::string_view line) {
  if (line.find(".|--") != std::string_view::npos) return true;
  const Words words = split(line);
  if (std::ranges::none_of(words, looks_like_a_host)) return false;
  for (WordSpan rest = words; rest.size() >= 4; rest = rest.subspan(1)) {
    const bool are_times = parse_time(rest[0]) && is_time_unit(rest[1]) && parse_time(rest[2]) &&
                           is_time_unit(rest[3]);
    const bool are_figures =
        rest[0].ends_with('%') && std::ranges::all_of(rest.first(4), [](std::string_view word) {
          return parse_figure(word).has_value();
        });
    if (are_times || are_figures) return true;
  }
  return false;
}

bool is_mtr_message(std::string_view host) {
  return host == "(waiting for reply)" || host == "(no route to host)" ||
         host == "(no route to network)" || host == "(network down)" ||
         host == "(network is down)" || host == "(host is down)";
}

Sequel sequel_of(const PastedText& text, std::size_t line, int first, int last,
                 const RowNumber& number_of) {
  Sequel sequel;
  bool has_aside = false;
  bool has_remark = false;
  bool has_prose = false;
  int sentences = 0;
  for (int tried = 0; tried < kMostLinesBetweenRows && sentences <= kMostSentencesBetweenRows &&
                      (line = text.after(line)) < text.size();
       ++tried) {
    const std::string_view content = text[line];
    if (const auto number = number_of(content)) {
      if (*number <= first) break;
      sequel.skips_rows |= has_aside && *number > last + 1;
      // A row that is out of order with nothing to account for it is for the reader to refuse.
      if (!has_prose &&
          (!has_remark || *number == last + 1 || (sequel.skips_rows && *number > last))) {
        sequel.row = line;
      } else {
        sequel.skips_rows |= *number > last;
      }
      break;
    }
    if (is_label_line(content)) continue;
    if (holds_a_row(content)) break;  // which is then refused, as no reader takes it
    has_prose |= is_prose(content) || content.ends_with(':');
    // After other text, dots may be a part of anything.
    sequel.skips_rows |= !has_remark && is_elision(content);
    has_aside |= content.find_first_of("([<.") == 0;
    const Words words = split(content);
    const bool is_responder =
        !words.empty() && words.size() < kWordsOfASentence &&
        (looks_like_a_host(words.back()) || is_bracketed_address(words.back()));
    has_remark |= !is_responder;
    sentences += words.size() >= kWordsOfASentence ? 1 : 0;
  }
  return sequel;
}

}  // namespace whystall
