#include "probe/handshake.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

namespace whystall {

Result<Descriptor> send_syn(const Endpoint& peer) {
  const addrinfo numeric{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (::getaddrinfo(peer.address.c_str(), std::to_string(peer.port).c_str(), &numeric, &found) !=
      0) {
    return fail(ErrorKind::failed, "there are too many peers to tell them apart");
  }
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> address(found, ::freeaddrinfo);

  Descriptor probe(::socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int delay_acks = 0;
  const linger reset_on_close{1, 0};
  if (!probe ||
      ::setsockopt(probe.get(), IPPROTO_TCP, TCP_QUICKACK, &delay_acks, sizeof(delay_acks)) != 0 ||
      ::setsockopt(probe.get(), SOL_SOCKET, SO_LINGER, &reset_on_close, sizeof(linger)) != 0 ||
      (::connect(probe.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)) {
    return fail_errno("send a probe", errno);
  }
  return probe;
}

// A refusal is no measure of the path: a firewall on this very node may have sent it.
Result<Nanos> round_trip_of(const Descriptor& answered) {
  int error = 0;
  socklen_t size = sizeof(error);
  ::getsockopt(answered.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) return fail_errno("reach the peer with a probe", error);
  tcp_info facts{};
  size = sizeof(facts);
  if (::getsockopt(answered.get(), IPPROTO_TCP, TCP_INFO, &facts, &size) != 0) {
    return fail_errno("time a probe", errno);
  }
  return Nanos{facts.tcpi_rtt} * 1000;
}

}  // namespace whystall
