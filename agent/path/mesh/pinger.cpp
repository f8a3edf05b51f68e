#include "path/mesh/pinger.h"

#include <poll.h>

#include <cerrno>
#include <random>

namespace whystall {
namespace {

// Keeps a flood on one socket from holding up the probes.
constexpr int kMostEchoesAtOnce = 256;

}  // namespace

Result<Pinger> Pinger::open(const TraceSettings& settings) {
  Pinger pinger;
  pinger.settings_ = settings;
  const bool ipv6 = IpAddress::parse(settings.source).value().is_ipv6();
  const int headers = ipv6 ? 48 : 28;  // IP and UDP
  pinger.packet_.resize(
      std::max(Echo::kSize, static_cast<std::size_t>(std::max(settings.size - headers, 0))));
  for (int flow = 0; flow < settings.flows; ++flow) {
    auto socket = open_bound_socket(settings, SOCK_DGRAM, settings.first_flow + flow);
    if (!socket) return Failure(socket.error());
    set_option(*socket, ipv6 ? IPPROTO_IPV6 : IPPROTO_IP, ipv6 ? IPV6_UNICAST_HOPS : IP_TTL,
               Echo::kFirstTtl);
    pinger.echo_sockets_.push_back(std::move(*socket));
  }
  return pinger;
}

std::size_t Pinger::add_neighbour(const IpAddress& address, bool has_responder) {
  neighbours_.push_back({{address, settings_.port},
                         has_responder,
                         std::random_device()(),
                         {echo_sockets_.size(), has_responder}});
  return neighbours_.size() - 1;
}

// A probe that this node drops is lost like any other.
void Pinger::send(std::size_t neighbour, std::size_t flow) {
  Neighbour& to = neighbours_[neighbour];
  if (!to.has_responder) return knock({neighbour, flow});
  Echo{.session = to.session, .sequence = to.log.add(flow, monotonic_now())}.write(packet_);
  ::sendto(echo_sockets_[flow].get(), packet_.data(), packet_.size(), 0, to.address.get(),
           to.address.size());
}

// A knock is a TCP SYN to a port where nothing listens. The refusal is its answer.
void Pinger::knock(Flow flow) {
  if (knocks_.contains(flow)) return;
  auto socket = open_bound_socket(settings_, SOCK_STREAM,
                                  settings_.first_flow + static_cast<int>(flow.second));
  if (!socket) return;
  // If something listens on that port after all, closing resets the connection and frees our port
  // at once.
  set_option(*socket, SOL_SOCKET, SO_LINGER, linger{1, 0});
  Neighbour& to = neighbours_[flow.first];
  const Nanos now = monotonic_now();
  const std::uint32_t sequence = to.log.add(flow.second, now);
  if (::connect(socket->get(), to.address.get(), to.address.size()) == 0 || errno == ECONNREFUSED) {
    to.log.answer({.sequence = sequence}, monotonic_now());
  } else if (errno == EINPROGRESS) {
    knocks_[flow] = {std::move(*socket), sequence, now + kSynPatience};
  }
}

void Pinger::finish_knock(Flow flow) {
  const Knock knock = std::move(knocks_.extract(flow).mapped());
  const int error = connect_error(knock.socket);
  if (error == 0 || error == ECONNREFUSED)
    neighbours_[flow.first].log.answer({.sequence = knock.sequence}, monotonic_now());
}

void Pinger::read_echoes(const Descriptor& socket) {
  for (int reads = 0; reads < kMostEchoesAtOnce; ++reads) {
    std::array<std::uint8_t, Echo::kSize> data{};
    SocketAddress sender;
    socklen_t length = sizeof(sender.storage);
    const ssize_t size =
        ::recvfrom(socket.get(), data.data(), data.size(), 0, sender.get(), &length);
    if (size < 0) return;
    const auto echo = Echo::parse({data.data(), static_cast<std::size_t>(size)});
    if (!echo || !echo->is_answer) continue;
    for (Neighbour& neighbour : neighbours_) {
      if (neighbour.session != echo->session || neighbour.address.address() != sender.address())
        continue;
      neighbour.log.answer(*echo, monotonic_now());
      neighbour.routers = std::max<int>(neighbour.routers.value_or(0), echo->routers);
    }
  }
}

void Pinger::listen_until(Nanos time) {
  do {
    std::vector<pollfd> watched;
    std::vector<Flow> knocking;
    watched.reserve(echo_sockets_.size() + knocks_.size());
    for (const Descriptor& socket : echo_sockets_) watched.push_back({socket.get(), POLLIN, 0});
    for (const auto& [flow, knock] : knocks_) {
      watched.push_back({knock.socket.get(), POLLOUT, 0});
      knocking.push_back(flow);
    }
    const Nanos before = monotonic_now();
    poll_until(watched, time);
    for (std::size_t i = 0; i < watched.size(); ++i) {
      if (watched[i].revents == 0) continue;
      i < echo_sockets_.size() ? read_echoes(echo_sockets_[i])
                               : finish_knock(knocking[i - echo_sockets_.size()]);
    }
    std::erase_if(knocks_, [&](const auto& entry) { return entry.second.given_up_at < before; });
  } while (monotonic_now() < time);
}

}  // namespace whystall
