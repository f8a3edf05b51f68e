#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "view/style.h"

namespace whystall {

// Markup that is safe as it is. Text can only get into it by being escaped.
class Html {
 public:
  Html() = default;

  // Fills a pattern with numbers, text and more markup.
  template <std::size_t kSize, typename... Values>
  explicit Html(const char (&pattern)[kSize], const Values&... values)
      : markup_(fmt::format(fmt::runtime(pattern), safe(values)...)) {}

  void operator+=(const Html& more) { markup_ += more.markup_; }
  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }

 private:
  static std::string safe(std::string_view text);
  static std::string_view safe(const Html& html) { return html.markup_; }
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  static Number safe(Number number) {
    return number;
  }

  std::string markup_;
};

// A page that needs nothing else, and may neither run a script nor fetch anything.
std::string whole_page(std::string_view title, const Html& body);

Html badge(std::string_view word, Style::Tone tone);

// A label with its lines, as in the text report. Nothing if there is no line.
Html labelled_lines(std::string_view label, const std::vector<std::string>& lines);

}  // namespace whystall
