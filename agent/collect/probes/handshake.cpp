#include "collect/probes/handshake.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>

#include "path/probe/sockets.h"

namespace whystall {

Result<Descriptor> send_syn(const Endpoint& peer) {
  const auto address = IpAddress::parse(peer.address);
  if (!address) return fail(ErrorKind::failed, "there are too many peers to tell them apart");
  const SocketAddress target(*address, peer.port);
  Descriptor probe(::socket(address->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int delay_acks = 0;
  const linger reset_on_close{1, 0};
  if (!probe || !set_option(probe, IPPROTO_TCP, TCP_QUICKACK, delay_acks) ||
      !set_option(probe, SOL_SOCKET, SO_LINGER, reset_on_close) ||
      (::connect(probe.get(), target.get(), target.size()) != 0 && errno != EINPROGRESS)) {
    return fail_errno("send a probe", errno);
  }
  return probe;
}

// A refusal is no measure of the path: a firewall on this very node may have sent it.
Result<Nanos> round_trip_of(const Descriptor& answered) {
  if (const int error = connect_error(answered); error != 0)
    return fail_errno("reach the peer with a probe", error);
  tcp_info facts{};
  socklen_t size = sizeof(facts);
  if (::getsockopt(answered.get(), IPPROTO_TCP, TCP_INFO, &facts, &size) != 0) {
    return fail_errno("time a probe", errno);
  }
  return Nanos{facts.tcpi_rtt} * kMicrosecond;
}

}  // namespace whystall
