#include "path/mesh/responder.h"

#include <poll.h>

#include <cerrno>
#include <cstring>

#include "base/maps.h"

namespace whystall {
namespace {

// To one neighbour. It is twice the highest mesh.rate, so only a forged or broken sender meets it.
constexpr int kMostAnswersASecond = 2000;

}  // namespace

Result<std::unique_ptr<EchoResponder>> EchoResponder::start(const TraceSettings& settings) {
  auto socket = open_bound_socket(settings, SOCK_DGRAM, settings.port);
  if (!socket) return Failure(socket.error());
  set_option(*socket, IPPROTO_IP, IP_RECVTTL, 1);
  set_option(*socket, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, 1);
  return std::unique_ptr<EchoResponder>(new EchoResponder(std::move(*socket)));
}

EchoResponder::EchoResponder(Descriptor socket)
    : socket_(std::move(socket)), thread_([this](const std::stop_token& stop) { serve(stop); }) {}

void EchoResponder::allow_only(const std::vector<IpAddress>& neighbours) {
  callers_.with([&](std::map<std::string, Caller>& callers) {
    const auto before = std::exchange(callers, {});
    for (const IpAddress& neighbour : neighbours)
      callers[neighbour.text()] = value_in(before, neighbour.text());
  });
}

bool EchoResponder::admit(const IpAddress& sender, Echo& echo) {
  return callers_.with([&](std::map<std::string, Caller>& callers) {
    Caller* caller = find_in(callers, sender.text());
    // Two responders must never answer each other.
    if (!caller || echo.is_answer) return false;
    const Nanos second = monotonic_now() / kSecond;
    if (std::exchange(caller->second, second) != second) caller->answers_in_second = 0;
    if (++caller->answers_in_second > kMostAnswersASecond) return false;
    caller->memory.fill_in(echo);
    return true;
  });
}

void EchoResponder::serve(const std::stop_token& stop) {
  // shutdown() wakes the poll below, even though the socket is not connected.
  const std::stop_callback wake(stop, [&] { ::shutdown(socket_.get(), SHUT_RD); });
  std::vector<std::uint8_t> data(kLargestProbe);
  while (!stop.stop_requested()) {
    pollfd watched{socket_.get(), POLLIN, 0};
    ::poll(&watched, 1, 1000);
    SocketAddress sender;
    int ttl = Echo::kFirstTtl;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ttl))> control{};
    iovec piece{data.data(), data.size()};
    msghdr header{sender.get(), sizeof(sender.storage), &piece, 1, control.data(), control.size()};
    const ssize_t size = ::recvmsg(socket_.get(), &header, 0);
    if (size < 0) continue;
    const std::span packet(data.data(), static_cast<std::size_t>(size));
    auto echo = Echo::parse(packet);
    if (!echo || !admit(sender.address(), *echo)) {
      ++ignored_;
      continue;
    }
    if (const cmsghdr* item = CMSG_FIRSTHDR(&header))
      std::memcpy(&ttl, CMSG_DATA(item), sizeof(ttl));
    echo->routers = static_cast<std::uint8_t>(std::max(Echo::kFirstTtl - ttl, 0));
    echo->write(packet);
    ::sendto(socket_.get(), packet.data(), packet.size(), 0, sender.get(), sender.size());
    ++answered_;
  }
}

}  // namespace whystall
