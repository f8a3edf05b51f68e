#include "base/text.h"

#include <algorithm>
#include <array>

#include <fmt/core.h>

namespace whystall {
namespace {

bool is_shown(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code <= 0xa0);  // and no-break space
  const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return !control && !reorders && !surrogate && code <= 0x10ffff;
}

// The length of the first character, or 0 if it is malformed or not to be shown.
std::size_t shown_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return is_shown(lead) ? 1 : 0;
  if (lead < 0xc0 || lead >= 0xf8) return 0;
  const std::size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (text.size() < length) return 0;
  char32_t code = lead & (0xffU >> (length + 1));
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | static_cast<char32_t>(next & 0x3f);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength{0, 0, 0x80, 0x800, 0x10000};
  return code >= kSmallestOfLength[length] && is_shown(code) ? length : 0;
}

// "$ cat x", "root@node:~# cat x" or "[me@node dir]$". A bare "#" would be a comment.
bool is_shell_prompt(std::string_view line) {
  if (line == "$" || line.starts_with("$ ")) return true;
  const std::size_t sign = line.find_first_of("$#");
  if (sign == std::string_view::npos || (sign + 1 < line.size() && line[sign + 1] != ' '))
    return false;
  const std::string_view prompt = line.substr(0, sign);
  return prompt.find('@') < prompt.find(':') && prompt.find(": ") == std::string_view::npos &&
         !prompt.starts_with(' ') && !prompt.starts_with('-');
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = shown_length(text);
    if (length > 0) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(length > 0 ? length : 1);
  }
  return result;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-:,=@";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) {
    return std::string(text);
  }
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  std::size_t start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const std::size_t end = separators.size() == 1 ? text.find(separators[0], start)
                                                   : text.find_first_of(separators, start);
    pieces.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return pieces;
}

std::string clean_saved_text(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  // Bytes of UTF-16 would be taken for line ends.
  if (text.find('\0') != std::string_view::npos) return std::string(text);

  std::string result;
  bool at_top = true;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    const bool dropped = is_shell_prompt(line) &&
                         (at_top || text.find_first_not_of(" \r\n") == std::string_view::npos);
    at_top = at_top && (dropped || split(line).empty());
    result += dropped ? "" : line;
    result += '\n';
  }
  return result;
}

std::string spaced(std::string_view name) {
  std::string words(name);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view last_component(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_within(std::string_view path, std::string_view ancestor) {
  if (ancestor.empty() || !path.starts_with(ancestor)) return false;
  return path.size() == ancestor.size() || ancestor.back() == '/' || path[ancestor.size()] == '/';
}

bool matches_glob(std::string_view text, std::string_view pattern) {
  const std::size_t first = pattern.find('*');
  if (first == std::string_view::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, first))) return false;
  text.remove_prefix(first);
  const std::size_t last = pattern.rfind('*');
  for (const std::string_view piece : split(pattern.substr(first, last - first), "*")) {
    const std::size_t at = text.find(piece);
    if (at == std::string_view::npos) return false;
    text.remove_prefix(at + piece.size());
  }
  return text.ends_with(pattern.substr(last + 1));
}

bool matches_any(std::string_view text, const std::vector<std::string>& patterns) {
  return std::ranges::any_of(patterns, [&](const auto& one) { return matches_glob(text, one); });
}

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

}  // namespace whystall
