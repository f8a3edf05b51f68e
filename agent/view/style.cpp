#include "view/style.h"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {

std::string Style::paint(std::string_view text, Tone tone) const {
  constexpr std::array kCodes{"1;32", "1;31", "1;33", "1", "2", "31", "34", "33", "32", "35"};
  if (!colour) return std::string(text);
  return fmt::format("\033[{}m{}\033[0m", kCodes[static_cast<std::size_t>(tone)], text);
}

std::string Style::bar(double fraction, std::size_t cells) const {
  constexpr std::array kEighths{" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
  std::string result;
  for (std::size_t cell = 0; cell < cells; ++cell) {
    const double filled =
        std::clamp(fraction * static_cast<double>(cells) - static_cast<double>(cell), 0.0, 1.0);
    result += unicode ? kEighths[static_cast<std::size_t>(std::lround(filled * 8))]
                      : (filled >= 0.5 ? "#" : " ");
  }
  return result;
}

std::string Style::labelled(std::string_view label, std::string_view text) const {
  constexpr std::size_t kIndent = 7;  // the width of the column of labels
  const std::string safe = printable(text);
  std::string result = label.empty() ? "" : paint(label, Tone::strong);
  result.append(kIndent - std::min(label.size(), kIndent - 1), ' ');

  std::string_view rest = safe;
  // A command must stay on one line to be pasted.
  const bool wraps = width > 2 * kIndent && !rest.starts_with("echo ");
  while (wraps && rest.size() > width - kIndent) {
    const std::size_t space = rest.rfind(' ', width - kIndent);
    if (space == std::string_view::npos) break;
    result += fmt::format("{}\n{:{}}", rest.substr(0, space), "", kIndent);
    rest.remove_prefix(space + 1);
  }
  return result + std::string(rest) + "\n";
}

std::string Style::section(std::string_view label, const std::vector<std::string>& lines) const {
  std::string text;
  for (const std::string& line : lines) {
    if (!line.empty()) text += labelled(text.empty() ? label : "", line);
  }
  return text;
}

}  // namespace whystall
