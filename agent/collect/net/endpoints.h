#pragma once

#include <arpa/inet.h>

#include <array>
#include <cstring>

#include "frame/remote.h"
#include "host/namespaces.h"
#include "whystall/peers.h"

namespace whystall {

inline Endpoint to_endpoint(const ws_endpoint& raw, const NetworkNamespaces& namespaces) {
  if (raw.netns == 0) return {};
  in6_addr address{};
  std::memcpy(&address, raw.address, sizeof(address));
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IN6_IS_ADDR_V4MAPPED(&address)) {
    ::inet_ntop(AF_INET, &raw.address[3], text.data(), text.size());
  } else {
    ::inet_ntop(AF_INET6, &address, text.data(), text.size());
  }
  return {text.data(), static_cast<std::uint16_t>(raw.port), namespaces.from_inode(raw.netns)};
}

}  // namespace whystall
