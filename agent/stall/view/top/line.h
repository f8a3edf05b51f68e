#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "view/style.h"

namespace whystall {

// One line of a screen. Whatever is added is made printable, and what does not fit is left off.
class Line {
 public:
  using Tone = std::optional<Style::Tone>;

  explicit Line(const Style& style) : style_(style) {}

  Line& add(std::string_view text, Tone tone = {});
  // Columns of a table. Each ends in a space.
  Line& left(std::string_view text, std::size_t columns, Tone tone = {});
  Line& right(std::string_view text, std::size_t columns, Tone tone = {});

  std::size_t room() const { return style_.width - used_; }
  operator std::string() const { return text_; }

 private:
  Line& add_safe(std::string_view text, Tone tone);
  std::string shortened(std::string_view text, std::size_t columns) const;

  Style style_;
  std::string text_;
  std::size_t used_ = 0;
};

using Lines = std::vector<std::string>;

// Text of the plain report, in lines that fit, with its labels picked out.
Lines fitted_lines(std::string_view text, const Style& style);

// Keeps the heading, and as many of the rows after it as fit, with the chosen row among them.
Lines scrolled(Lines table, std::size_t row, std::size_t rows);

}  // namespace whystall
