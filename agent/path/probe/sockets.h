// Socket addresses and options, and finding the two ends of a trace.
#pragma once

#include <netinet/in.h>

#include "base/address.h"
#include "base/descriptor.h"
#include "base/result.h"
#include "path/model/trace.h"

namespace whystall {

struct SocketAddress {
  sockaddr_storage storage{};

  SocketAddress() = default;
  SocketAddress(const IpAddress& address, int port);

  // From a sockaddr of either family, at any alignment.
  static SocketAddress copy_of(const void* raw);

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  socklen_t size() const {
    return storage.ss_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in);
  }
  IpAddress address() const;
  int port() const;
};

template <typename Value>
bool set_option(const Descriptor& socket, int level, int name, const Value& value) {
  return ::setsockopt(socket.get(), level, name, &value, sizeof(value)) == 0;
}

// How long to wait for the answer to a SYN. After a second the kernel would send it again.
inline constexpr Nanos kSynPatience = 900 * kMillisecond;

// How a connect() that did not block has ended: 0 or an errno.
int connect_error(const Descriptor& socket);

// May wait for DNS. Prefers IPv4, unless the settings or their source address say otherwise.
Result<IpAddress> resolve_target(const TraceSettings& settings);

// A socket that does not block, and routes as the settings say.
Result<Descriptor> open_socket(const TraceSettings& settings, int family, int type, int protocol);

// The same, bound to a port of the settings' source address. TCP sockets may share that port.
Result<Descriptor> open_bound_socket(const TraceSettings& settings, int type, int port);

// The address that probes will come from. Fails if there is no route.
Result<IpAddress> find_source(const TraceSettings& settings, const IpAddress& target);

}  // namespace whystall
