// Splitting text, and making text from jobs and users safe to show.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whystall {

// Valid UTF-8 with no control or direction-changing characters. Every other byte becomes \xNN, so
// names that differ still differ.
std::string printable(std::string_view text);

// The text as one word for a POSIX shell.
std::string shell_word(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators = " \t\n");

// A file as people save it, without its byte order mark and with plain line ends. A shell prompt
// pasted along with it, at the top or the bottom, becomes an empty line, so line numbers hold.
std::string clean_saved_text(std::string_view text);

std::string_view last_component(std::string_view path);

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
