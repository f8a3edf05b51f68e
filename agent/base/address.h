#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace whystall {

using Bytes = std::span<const std::uint8_t>;

struct IpAddress {
  int family = AF_INET;
  std::array<std::uint8_t, 16> storage{};

  // From 4 bytes or 16, in network order.
  static IpAddress from_bytes(Bytes bytes);
  static std::optional<IpAddress> parse(std::string_view text);

  bool is_ipv6() const { return family == AF_INET6; }
  Bytes bytes() const { return {storage.data(), is_ipv6() ? 16U : 4U}; }
  std::string text() const;

  // How many of the last bits it takes to tell the two apart: 0 if equal, 8 within one /24.
  int distance_to(const IpAddress& other) const;

  bool operator==(const IpAddress&) const = default;
};

// Without its domain, and in lower case. An address stays whole.
std::string short_host_name(std::string_view name);

// An address of this machine.
struct OwnAddress {
  std::string interface;
  IpAddress address;
  std::string mac;
};

}  // namespace whystall
