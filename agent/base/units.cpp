#include "base/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include <fmt/format.h>

#include "base/text.h"

namespace whystall {
namespace {

std::optional<double> seconds_in(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (unit == "s") return 1;
  if (unit == "m") return 60;
  if (unit == "h") return 3600;
  if (unit == "d") return 86400;
  return std::nullopt;
}

std::optional<double> parse_seconds(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789.";
  if (text.find_first_not_of(kDigits) == std::string_view::npos) return parse_number<double>(text);
  double total = 0;
  while (!text.empty()) {
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    const std::string_view unit = text.substr(0, text.find_first_of(kDigits));
    text.remove_prefix(unit.size());
    const auto count = parse_number<double>(digits);
    const auto scale = seconds_in(unit);
    if (!count || !scale) return std::nullopt;
    total += *count * *scale;
  }
  return total;
}

// Two significant digits, or all of the whole ones.
std::string with_unit(double value, std::string_view unit) {
  std::string digits = fmt::format("{:.{}f}", value, value < 0.995 ? 2 : value < 9.95 ? 1 : 0);
  while (digits.find('.') != std::string::npos && (digits.back() == '0' || digits.back() == '.')) {
    digits.pop_back();
  }
  return digits + " " + std::string(unit);
}

}  // namespace

Result<Nanos> parse_duration(std::string_view text, Nanos shortest, Nanos longest) {
  const auto seconds = parse_seconds(text);
  if (!seconds) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not a duration", text),
                "write it like 500ms, 10s, 5m or 1h");
  }
  if (*seconds < to_seconds(shortest) || *seconds > to_seconds(longest)) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is out of range", text),
                fmt::format("choose from {} to {}", format_seconds(to_seconds(shortest)),
                            format_seconds(to_seconds(longest))));
  }
  return std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double>(*seconds))
      .count();
}

Result<std::uint64_t> parse_bytes(std::string_view text, std::uint64_t least, std::uint64_t most) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  std::string_view unit = text.substr(digits.size());
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  const std::size_t prefix = unit.empty() ? unit.npos : std::string_view("KMGT").find(unit[0]);
  if (prefix != unit.npos) unit.remove_prefix(unit.substr(1).starts_with('i') ? 2 : 1);
  const auto count = parse_number<double>(digits);
  if (!count || !(unit.empty() || unit == "B")) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not a size", text),
                "write it like 512KiB, 8MiB or 1GiB");
  }
  const double bytes = std::ldexp(*count, 10 * static_cast<int>(prefix + 1));
  const auto [low, high] = std::pair<double, double>(least, most);
  if (bytes >= low && bytes <= high) return static_cast<std::uint64_t>(bytes);
  return fail(ErrorKind::bad_input, fmt::format("'{}' is out of range", text),
              fmt::format("choose from {} to {}", format_bytes(low), format_bytes(high)));
}

std::string format_utc(Nanos unix_time, const char* pattern) {
  const std::time_t seconds = unix_time / kSecond;
  std::tm parts{};
  std::array<char, 64> text{};
  ::gmtime_r(&seconds, &parts);
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &parts)};
}

std::string format_seconds(double seconds) {
  if (seconds >= 7200) return with_unit(seconds / 3600, "h");
  if (seconds >= 0.9995) return with_unit(seconds, "s");
  if (seconds >= 0.0001) return with_unit(seconds * 1e3, "ms");
  return with_unit(seconds * 1e6, "us");
}

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return with_unit(bytes, kUnits[unit]);
}

std::string format_percent(double ratio) { return fmt::format("{:.0f}%", ratio * 100); }

std::string format_loss(double ratio) {
  // Neither a little loss nor a few answers may be rounded away.
  if (ratio > 0 && ratio < 0.00005) return "<0.01%";
  if (ratio >= 0.995 && ratio < 1) return fmt::format("{:.1f}%", std::min(ratio * 100, 99.9));
  std::string text = with_unit(ratio * 100, "%");
  return text.erase(text.size() - 2, 1);
}

std::string format_count(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string format_list(std::vector<std::string> names, std::size_t most) {
  if (const std::size_t count = names.size(); count > most) {
    names.resize(most);
    names.back() = fmt::format("{} more", count - most + 1);
  }
  if (names.size() < 2) return names.empty() ? "" : names[0];
  return fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace whystall
