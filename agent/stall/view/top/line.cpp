#include "stall/view/top/line.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace whystall {
namespace {

// The text must be valid UTF-8.
std::string_view first_character(std::string_view text) {
  std::size_t size = 1;
  while (size < text.size() && (text[size] & 0xc0) == 0x80) ++size;
  return text.substr(0, size);
}

// fmt knows which characters are wide, and pads those by one less.
std::size_t columns_of_character(std::string_view character) {
  return character.size() == 1 ? 1
                               : 2 - (fmt::formatted_size("{:2}", character) - character.size());
}

// The part of the text that fits, and how many columns it takes.
std::pair<std::string_view, std::size_t> front_of(std::string_view text, std::size_t columns) {
  std::size_t size = 0;
  std::size_t used = 0;
  while (size < text.size()) {
    const std::string_view next = first_character(text.substr(size));
    if (used + columns_of_character(next) > columns) break;
    used += columns_of_character(next);
    size += next.size();
  }
  return {text.substr(0, size), used};
}

std::string showable(std::string_view text, const Style& style) {
  std::string safe = printable(text);
  if (style.unicode) return safe;
  std::erase_if(safe, [](char byte) { return (byte & 0xc0) == 0x80; });
  std::ranges::replace_if(
      safe, [](char byte) { return (byte & 0x80) != 0; }, '?');
  return safe;
}

Line::Tone tone_of_label(std::string_view word) {
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  if (word.empty() || !std::ranges::all_of(word, is_capital)) return {};
  using enum Style::Tone;
  return word == "STALLED" || word == "NODE" ? bad : word == "HEALTHY" ? good : strong;
}

}  // namespace

Line& Line::add_safe(std::string_view text, Tone tone) {
  const auto [shown, columns] = front_of(text, room());
  text_ += tone && !shown.empty() ? style_.paint(shown, *tone) : std::string(shown);
  used_ += columns;
  return *this;
}

Line& Line::add(std::string_view text, Tone tone) { return add_safe(showable(text, style_), tone); }

// Names tend to differ at the end, so one that is too long loses its middle.
std::string Line::shortened(std::string_view text, std::size_t columns) const {
  std::string safe = showable(text, style_);
  if (front_of(safe, columns).first.size() == safe.size() || columns < 2)
    return std::string(front_of(safe, columns).first);
  const auto [head, used] = front_of(safe, columns / 3);
  std::string_view tail = safe;
  while (front_of(tail, columns - used - 1).first.size() < tail.size())
    tail.remove_prefix(first_character(tail).size());
  return fmt::format("{}{}{}", head, style_.unicode ? "…" : "~", tail);
}

Line& Line::left(std::string_view text, std::size_t columns, Tone tone) {
  const std::string shown = shortened(text, columns);
  return add_safe(shown, tone)
      .add_safe(std::string(columns + 1 - front_of(shown, columns).second, ' '), {});
}

Line& Line::right(std::string_view text, std::size_t columns, Tone tone) {
  const std::string shown = shortened(text, columns);
  return add_safe(std::string(columns - front_of(shown, columns).second, ' '), {})
      .add_safe(shown, tone)
      .add_safe(" ", {});
}

Lines fitted_lines(std::string_view text, const Style& style) {
  Lines lines;
  for (const std::string_view line : lines_of(text)) {
    const std::string whole = showable(line, style);
    std::string_view rest = whole;
    do {
      const std::string_view part = front_of(rest, std::max<std::size_t>(style.width, 2)).first;
      const std::string_view label =
          part.substr(0, rest.size() == whole.size() ? part.find(' ') : 0);
      lines.push_back(Line(style).add(label, tone_of_label(label)).add(part.substr(label.size())));
      rest.remove_prefix(part.size());
    } while (!rest.empty());
  }
  return lines;
}

Lines scrolled(Lines table, std::size_t row, std::size_t rows) {
  if (rows > 1 && row + 2 > rows)
    table.erase(table.begin() + 1, table.begin() + static_cast<std::ptrdiff_t>(row + 3 - rows));
  table.resize(std::min(table.size(), rows));
  return table;
}

}  // namespace whystall
