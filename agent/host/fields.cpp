#include "host/fields.h"

#include "base/files.h"
#include "base/text.h"

namespace whystall {

std::optional<std::uint64_t> keyed_number(std::string_view text, std::string_view key) {
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with(key)) continue;
    const auto words = split(line);
    if (words.size() >= 2 && words[0] == key) return parse_number<std::uint64_t>(words[1]);
  }
  return std::nullopt;
}

std::optional<std::uint64_t> read_number(const std::string& path) {
  const std::string text = read_or_empty(path);
  const auto words = split(text);
  return words.empty() ? std::nullopt : parse_number<std::uint64_t>(words[0]);
}

std::optional<DeviceId> parse_device(std::string_view text) {
  const auto parts = split(text, ":\n");
  if (parts.size() != 2) return std::nullopt;
  const auto major_number = parse_number<std::uint32_t>(parts[0]);
  const auto minor_number = parse_number<std::uint32_t>(parts[1]);
  if (!major_number || !minor_number) return std::nullopt;
  return device_id(*major_number, *minor_number);
}

}  // namespace whystall
