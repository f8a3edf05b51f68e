#include "config/settings.h"

#include <fmt/core.h>

#include "base/text.h"

namespace whystall {

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const auto port = parse_number<std::uint16_t>(text.substr(colon + 1));
  const bool bracketed = host.size() > 2 && host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (colon == std::string_view::npos || !port ||
      host.find_first_of(bracketed ? "[]" : ":[]") != std::string_view::npos) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' is not an address and port", text),
                "write it like :10470, 127.0.0.1:10470 or [::1]:10470");
  }
  return ListenAddress{std::string(host), *port};
}

Result<double> parse_threshold(std::string_view text) {
  const auto value = parse_number<double>(text);
  if (value && *value > 0 && *value <= 1) return *value;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not a ratio above 0 and up to 1", text),
              "write 10% as 0.1");
}

Result<Pid> parse_pid(std::string_view text) {
  const auto pid = parse_number<Pid>(text);
  if (pid && *pid > 0) return *pid;
  return fail(ErrorKind::bad_input, fmt::format("'{}' is not a process ID", text),
              "find the trainer's with: pgrep -af python");
}

}  // namespace whystall
