#include "path/import/rows.h"

#include <fmt/format.h>

#include "base/address.h"
#include "base/text.h"

namespace whystall {
namespace {

// Enough for every responder of a hop, each with its labels.
constexpr int kMostLinesBetweenRows = 300;
// More prose than this parts two excerpts, which need not be of one trace.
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
  const std::string inner =
      lower_case(line.substr(std::min(line.find_first_not_of("[(<- "), line.size())));
  return inner.starts_with("..") || inner.starts_with(". .") || inner == "." ||
         inner.starts_with("⋮") || inner.starts_with("snip") || inner.starts_with("truncated");
}

Sequel sequel_of(const PastedText& text, std::size_t line, int first, int last,
                 const RowNumber& number_of) {
  Sequel sequel;
  bool has_aside = false;
  bool has_remark = false;
  int sentences = 0;
  for (int tried = 0; tried < kMostLinesBetweenRows && sentences <= kMostSentencesBetweenRows &&
                      (line = text.after(line)) < text.size();
       ++tried) {
    const std::string_view content = text[line];
    if (const auto number = number_of(content)) {
      if (*number <= first) break;
      sequel.skips_rows |= has_aside && *number > last + 1;
      // A row that is out of order with nothing to account for it is for the reader to refuse.
      if (!has_remark || *number == last + 1 || (sequel.skips_rows && *number > last)) {
        sequel.row = line;
      } else {
        sequel.skips_rows |= *number > last;
      }
      break;
    }
    if (is_label_line(content)) continue;
    // After other text, dots may be a part of anything.
    sequel.skips_rows |= !has_remark && is_elision(content);
    has_aside |= content.starts_with('(') || content.starts_with('[') || content.starts_with('<');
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
