// The range of addresses that an Endpoint stands for.
#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "base/address.h"
#include "base/text.h"
#include "frame/remote.h"

namespace whystall {

// The network of an entry that sums up the rest of the peers on loopback.
inline constexpr std::string_view kAllOfLoopback = "127.0.0.0/8";

struct Network {
  IpAddress member;
  int host_bits = 0;  // the last bits, in which its addresses may differ

  // Empty for the entry that sums up the rest.
  static std::optional<Network> of(const Endpoint& endpoint) {
    const auto address = IpAddress::parse(endpoint.address);
    if (!address) return std::nullopt;
    Network network{*address};
    if (!endpoint.network) return network;
    const auto prefix = parse_number<std::uint8_t>(last_component(*endpoint.network));
    network.host_bits = std::max(network.bits() - prefix.value_or(0), 0);
    return network;
  }

  int bits() const { return 8 * static_cast<int>(member.bytes().size()); }

  // The smallest that holds both.
  Network with(const Network& other) const {
    return {member, std::max({host_bits, other.host_bits, member.distance_to(other.member)})};
  }

  // "10.0.2.0/23", or "*" for addresses that have not even their first byte in common.
  std::string text() const {
    const int prefix = bits() - host_bits;
    if (prefix < 8) return "*";
    IpAddress first = member;
    for (int bit = prefix; bit < bits(); ++bit)
      first.storage.at(static_cast<std::size_t>(bit / 8)) &=
          static_cast<std::uint8_t>(~(0x80 >> (bit % 8)));
    return first.text() + "/" + std::to_string(prefix);
  }
};

}  // namespace whystall
