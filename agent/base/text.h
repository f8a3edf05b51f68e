// Splitting text, and making text from jobs and users safe to show.
#pragma once

#include <charconv>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whystall {

inline constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Valid UTF-8 with no control or direction-changing characters. Every other byte becomes \xNN, so
// names that differ still differ.
std::string printable(std::string_view text);

// The text as one word for a POSIX shell.
std::string shell_word(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\n");

// All lines, empty ones too, without their line ends.
std::vector<std::string_view> lines_of(std::string_view text);

// A file as people save it, without its byte order mark and with plain line ends. A shell prompt
// pasted along with it, at the top or the bottom, becomes an empty line, so line numbers hold.
std::string clean_saved_text(std::string_view text);

// A name from a record, which a race may have left without its terminator.
template <std::size_t Size>
std::string name_in(const char (&field)[Size]) {
  return {field, ::strnlen(field, Size)};
}

std::string spaced(std::string_view name);  // with spaces for underscores
std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
std::string_view last_component(std::string_view path);

// A * in a pattern stands for any text, and nothing else is special.
bool matches_glob(std::string_view text, std::string_view pattern);
bool matches_any(std::string_view text, const std::vector<std::string>& patterns);

// Whether `path` is `ancestor` or lies below it.
bool is_within(std::string_view path, std::string_view ancestor);

// The whole text must be the number.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

}  // namespace whystall
