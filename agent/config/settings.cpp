#include "config/settings.h"

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {

Result<Pid> parse_pid(std::string_view text) {
  const auto pid = parse_number<Pid>(text);
  if (pid && *pid > 0) return *pid;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not a process ID", text),
              "find the trainer's with: pgrep -af python");
}

Result<std::optional<double>> parse_cpu_ceiling(std::string_view text) {
  // An idle agent takes about half of the least.
  constexpr double kLeast = 0.002;
  constexpr double kMost = 1024;
  const bool is_percent = text.ends_with('%');
  const auto number =
      parse_number<double>(trimmed(text.substr(0, text.size() - (is_percent ? 1 : 0))));
  const double cores = number.value_or(0) / (is_percent ? 100 : 1);
  if (cores >= kLeast && cores <= kMost) return cores;
  return fail(ErrorKind::bad_input,
              fmt::format("'{}' is not a number of cores from {} to {}", text, kLeast, kMost),
              "write a twentieth of a core as 0.05 or 5%");
}

}  // namespace whystall
