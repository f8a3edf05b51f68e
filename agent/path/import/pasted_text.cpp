#include "path/import/pasted_text.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {
namespace {

// PowerShell saves in UTF-16. Reports are ASCII, so nothing else need be kept.
std::string from_utf16(std::string_view text) {
  const bool little = text.starts_with("\xff\xfe");
  if (!little && !text.starts_with("\xfe\xff")) return std::string(text);
  std::string narrow;
  for (std::size_t i = 2; i + 1 < text.size(); i += 2) {
    const char low = text[little ? i : i + 1];
    const bool is_latin = text[little ? i + 1 : i] == 0;
    narrow += is_latin && low == '\xa0' ? ' ' : is_latin && (low & 0x80) == 0 ? low : '?';
  }
  return narrow;
}

std::string tidy(std::string_view line) {
  constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
  std::string result;
  while (!line.empty()) {
    if (line.starts_with("\033[")) {  // a colour, from a terminal's log
      line.remove_prefix(std::min(line.find_first_not_of("0123456789;?", 2), line.size() - 1) + 1);
    } else if (line.starts_with(kByteOrderMark)) {  // where files were joined
      line.remove_prefix(kByteOrderMark.size());
    } else {
      const bool is_wide_space = line.starts_with(kNoBreakSpace);
      result += is_wide_space ? ' ' : line[0];
      line.remove_prefix(is_wide_space ? 2 : 1);
    }
  }
  if (result.ends_with("^C")) result.resize(result.size() - 2);
  result.erase(0, result.find_first_not_of(" \t>"));
  result.erase(result.find_last_not_of(" \t") + 1);
  return result;
}

}  // namespace

PastedText::PastedText(std::string_view saved, std::string name) : name_(std::move(name)) {
  const std::string clean = clean_saved_text(from_utf16(saved));
  for (const std::string_view line : lines_of(clean)) lines_.push_back(tidy(line));
}

std::size_t PastedText::skip_blank(std::size_t line) const {
  while (line < size() && lines_[line].empty()) ++line;
  return line;
}

std::optional<std::size_t> PastedText::first_with_words() const {
  const std::size_t line = skip_blank(0);
  return line < size() ? std::optional(line) : std::nullopt;
}

Failure PastedText::error_at(std::size_t line, std::string_view what, std::string remedy) const {
  return fail(ErrorKind::bad_input, fmt::format("{}:{}: {}", name_, line + 1, what),
              std::move(remedy));
}

}  // namespace whystall
