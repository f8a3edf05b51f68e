#include "path/import/pasted_text.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {
namespace {

// PowerShell saves in UTF-16. No report has characters beyond the first plane.
std::string from_utf16(std::string_view text) {
  const bool little = text.starts_with("\xff\xfe");
  if (!little && !text.starts_with("\xfe\xff")) return std::string(text);
  const auto byte = [&](std::size_t at) -> unsigned { return static_cast<std::uint8_t>(text[at]); };
  std::string narrow;
  for (std::size_t i = 2; i + 1 < text.size(); i += 2) {
    const unsigned unit = byte(little ? i : i + 1) | byte(little ? i + 1 : i) << 8;
    const int tails = unit < 0x80 ? 0 : unit < 0x800 ? 1 : 2;
    narrow += static_cast<char>((tails == 0 ? 0U : tails == 1 ? 0xc0U : 0xe0U) | unit >> 6 * tails);
    for (int tail = tails; tail-- > 0;)
      narrow += static_cast<char>(0x80 | (unit >> 6 * tail & 0x3f));
  }
  return narrow;
}

// What web pages, chats and word processors make of plain characters. A byte order mark stands
// where files were joined.
constexpr std::array<std::pair<std::string_view, std::string_view>, 13> kRespellings{
    {{kByteOrderMark, ""},
     {"\u200b", ""},
     {"\u00a0", " "},
     {"\u2002", " "},
     {"\u2003", " "},
     {"\u2007", " "},
     {"\u202f", " "},
     {"\u3000", " "},
     {"&nbsp;", " "},
     {"&lt;", "<"},
     {"&gt;", ">"},
     {"\\*", "*"},
     {"…", "..."}}};

// Markdown's bold, and an arrow before a row. The stars of a masked address are next to its dots.
void erase_highlights(std::string& line) {
  std::string plain;
  bool is_bold = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const bool is_pair = line.compare(i, 2, "**") == 0;
    const unsigned char next = i + 2 < line.size() ? line[i + 2] : ' ';
    const bool opens = (i == 0 && next == ' ') ||
                       ((i == 0 || line[i - 1] == ' ') && (std::isalnum(next) != 0 || next == '|'));
    if (is_pair && (is_bold ? next == ' ' : opens)) {
      is_bold = !is_bold;
      ++i;
    } else {
      plain += line[i];
    }
  }
  line = trimmed(plain);
  const std::size_t row = line.find_first_not_of("-=> →");
  if (row != std::string::npos && line.find_first_of("0123456789|") == row &&
      (line.find('>') < row || line.find("→") < row)) {
    line.erase(0, row);
  }
}

std::string tidy(std::string_view line) {
  std::string result;
  while (!line.empty()) {
    const bool is_plain = line[0] != '&' && line[0] != '\\' && (line[0] & 0x80) == 0;
    const auto* respelt =
        is_plain ? kRespellings.end() : std::ranges::find_if(kRespellings, [&](const auto& one) {
          return line.starts_with(one.first);
        });
    if (line.starts_with("\033[")) {  // a colour, from a terminal's log
      line.remove_prefix(std::min(line.find_first_not_of("0123456789;?", 2), line.size() - 1) + 1);
    } else if (respelt != kRespellings.end()) {
      result += respelt->second;
      line.remove_prefix(respelt->first.size());
    } else {
      const std::size_t plain = line.starts_with("\\\\") ? 2 : 1;  // JSON's backslash stays whole
      result += line.substr(0, plain);
      line.remove_prefix(plain);
    }
  }
  result.erase(0, result.find_first_not_of(" \t>`"));
  result.erase(result.find_last_not_of(" \t`") + 1);
  erase_highlights(result);
  return result;
}

}  // namespace

PastedText::PastedText(std::string_view saved, std::string name) : name_(std::move(name)) {
  const std::string narrow = from_utf16(saved);
  // The prompts stay, since a command may be all that names the target.
  for (std::string_view rest = narrow; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    lines_.push_back(tidy(line));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(rest.size(), 1));
  }
  const std::string clean = clean_saved_text(narrow);
  if (const std::size_t word = clean.find_first_not_of(" \t\n"); word != std::string::npos) {
    first_with_words_ = std::ranges::count(std::string_view(clean).substr(0, word), '\n');
  }
}

std::size_t PastedText::after(std::size_t line) const {
  ++line;
  while (line < size() && lines_[line].empty()) ++line;
  return std::min(line, size());
}

Failure PastedText::error_at(std::size_t line, std::string_view what,
                             std::string_view remedy) const {
  return fail(ErrorKind::bad_input, fmt::format("{}:{}: {}", name_, line + 1, what),
              std::string(remedy));
}

}  // namespace whystall
