#include "path/probe/sockets.h"

#include <net/if.h>
#include <netdb.h>

#include <cerrno>
#include <cstring>
#include <memory>

#include <fmt/core.h>

#include "base/owned.h"

namespace whystall {
namespace {

template <typename Raw>
Raw read_as(const void* bytes) {
  Raw raw{};
  std::memcpy(&raw, bytes, sizeof(raw));
  return raw;
}

IpAddress without_ipv4_mapping(const IpAddress& address) {
  const bool mapped = address.distance_to(*IpAddress::parse("::ffff:0:0")) <= 32;
  return mapped ? IpAddress::from_bytes(address.bytes().last(4)) : address;
}

}  // namespace

SocketAddress::SocketAddress(const IpAddress& address, int port) {
  const std::uint16_t network_port = htons(static_cast<std::uint16_t>(port));
  if (address.is_ipv6()) {
    const sockaddr_in6 raw{AF_INET6, network_port, 0, read_as<in6_addr>(address.storage.data())};
    std::memcpy(&storage, &raw, sizeof(raw));
  } else {
    const sockaddr_in raw{AF_INET, network_port, read_as<in_addr>(address.storage.data())};
    std::memcpy(&storage, &raw, sizeof(raw));
  }
}

SocketAddress SocketAddress::copy_of(const void* raw) {
  SocketAddress copy;
  copy.storage.ss_family = read_as<sa_family_t>(raw);
  std::memcpy(&copy.storage, raw, copy.size());
  return copy;
}

IpAddress SocketAddress::address() const {
  const Bytes all(reinterpret_cast<const std::uint8_t*>(&storage), sizeof(storage));
  return IpAddress::from_bytes(storage.ss_family == AF_INET6
                                   ? all.subspan(offsetof(sockaddr_in6, sin6_addr), 16)
                                   : all.subspan(offsetof(sockaddr_in, sin_addr), 4));
}

int SocketAddress::port() const { return ntohs(read_as<sockaddr_in>(&storage).sin_port); }

int connect_error(const Descriptor& socket) {
  int error = 0;
  socklen_t size = sizeof(error);
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

Result<IpAddress> resolve_target(const TraceSettings& settings) {
  int family = settings.family;
  if (family == 0 && !settings.source.empty()) {
    family = IpAddress::parse(settings.source).value().family;
  }
  const addrinfo wanted{.ai_family = family, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(settings.host.c_str(), nullptr, &wanted, &found)) {
    const char* version = family == AF_INET ? "IPv4" : family == AF_INET6 ? "IPv6" : "IP";
    return fail(ErrorKind::bad_input,
                fmt::format("unknown host '{}': it has no {} address ({})", settings.host, version,
                            ::gai_strerror(error)),
                "check the name, or give an address");
  }
  const Owned<addrinfo, ::freeaddrinfo> owner(found);
  const addrinfo* chosen = found;
  while (chosen && chosen->ai_family != AF_INET) chosen = chosen->ai_next;
  const IpAddress target =
      without_ipv4_mapping(SocketAddress::copy_of((chosen ? chosen : found)->ai_addr).address());
  const bool is_group = target.storage[0] >= (target.is_ipv6() ? 0xff : 224);
  if (is_group || target == IpAddress{target.family}) {
    return fail(ErrorKind::bad_input, target.text() + " is not the address of one host",
                "give a unicast address");
  }
  return target;
}

Result<Descriptor> open_socket(const TraceSettings& settings, int family, int type, int protocol) {
  Descriptor socket(::socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol));
  if (!socket) {
    return fail_errno(
        type == SOCK_RAW ? "open a raw socket" : "open a socket", errno,
        type == SOCK_RAW ? "ICMP and TCP probes need root or CAP_NET_RAW; UDP ones do not" : "");
  }
  if (const std::string& name = settings.interface; !name.empty()) {
    const unsigned index = ::if_nametoindex(name.c_str());
    if (index == 0) {
      return fail(ErrorKind::bad_input, fmt::format("there is no interface '{}'", name),
                  "give one of those that `ip link` lists");
    }
    if (!set_option(socket, SOL_SOCKET, SO_BINDTOIFINDEX, index)) {
      return fail_errno("bind to " + name, errno);
    }
  }
  if (settings.mark != 0 && !set_option(socket, SOL_SOCKET, SO_MARK, settings.mark)) {
    return fail_errno("mark probes", errno, "--mark needs root or CAP_NET_ADMIN");
  }
  // Probes are never fragmented, since a switch treats fragments differently from a whole packet.
  const bool ready =
      family == AF_INET6
          ? set_option(socket, IPPROTO_IPV6, IPV6_TCLASS, settings.tos) &&
                set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE) &&
                set_option(socket, IPPROTO_IPV6, IPV6_DONTFRAG, 1)
          : set_option(socket, IPPROTO_IP, IP_TOS, settings.tos) &&
                set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  if (!ready) return fail_errno("set up a socket", errno);
  return socket;
}

Result<Descriptor> open_bound_socket(const TraceSettings& settings, int type, int port) {
  const SocketAddress local(IpAddress::parse(settings.source).value(), port);
  auto socket = open_socket(settings, local.storage.ss_family, type, 0);
  if (!socket) return socket;
  if (type == SOCK_STREAM) set_option(*socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (::bind(socket->get(), local.get(), local.size()) == 0) return socket;
  return fail_errno(fmt::format("use port {} of {}", port, settings.source), errno,
                    "check mesh.port and mesh.self");
}

Result<IpAddress> find_source(const TraceSettings& settings, const IpAddress& target) {
  const auto socket = open_socket(settings, target.family, SOCK_DGRAM, 0);
  if (!socket) return Failure(socket.error());
  if (!settings.source.empty()) {
    const IpAddress source = IpAddress::parse(settings.source).value();
    const SocketAddress local(source, 0);
    if (source.family != target.family || ::bind(socket->get(), local.get(), local.size()) != 0) {
      return fail(ErrorKind::bad_input,
                  fmt::format("{} is not an address of this node that can reach {}",
                              settings.source, target.text()),
                  "give one of those that `ip address` lists");
    }
  }
  const SocketAddress remote(target, settings.target_port());
  SocketAddress local;
  socklen_t size = sizeof(local.storage);
  if (::connect(socket->get(), remote.get(), remote.size()) != 0 ||
      ::getsockname(socket->get(), local.get(), &size) != 0) {
    return fail(ErrorKind::failed,
                fmt::format("there is no route to {}: {}", target.text(),
                            std::generic_category().message(errno)),
                "see `ip route get " + target.text() + "`; a link-local address needs --interface");
  }
  return local.address();
}

}  // namespace whystall
