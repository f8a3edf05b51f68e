#include "host/tcp_connections.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>

#include <array>
#include <cstring>
#include <span>
#include <vector>

#include "base/descriptor.h"
#include "frame/arithmetic.h"

namespace whystall {
namespace {

constexpr std::uint32_t kEstablishedState = 1 << 1;
constexpr std::size_t kDumpBufferSize = 32 << 10;

// A kernel's structures grow at their ends, so what an older one leaves out is 0.
template <typename T>
T front_of(std::span<const char> bytes) {
  T value{};
  std::memcpy(&value, bytes.data(), std::min(sizeof(T), bytes.size()));
  return value;
}

// The rest, after a part of that length and its padding.
std::span<const char> after_part(std::span<const char> bytes, std::size_t length) {
  return bytes.subspan(std::min<std::size_t>(NLMSG_ALIGN(length), bytes.size()));
}

TcpSegments segments_in(std::span<const char> attributes) {
  while (attributes.size() > sizeof(rtattr)) {
    const auto head = front_of<rtattr>(attributes);
    if (head.rta_len < sizeof(rtattr) || head.rta_len > attributes.size()) break;
    if (head.rta_type == INET_DIAG_INFO) {
      const auto facts = front_of<tcp_info>(attributes.first(head.rta_len).subspan(sizeof(rtattr)));
      return {facts.tcpi_data_segs_in, facts.tcpi_rcv_ooopack, facts.tcpi_data_segs_out,
              facts.tcpi_total_retrans};
    }
    attributes = after_part(attributes, head.rta_len);
  }
  return {};
}

template <typename Visit>
void for_each_connection(std::uint8_t family, std::uint16_t port, Visit visit) {
  const Descriptor link(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr head;
    inet_diag_req_v2 body;
  } request{{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP},
            {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, kEstablishedState}};
  request.body.id.idiag_dport = htons(port);
  if (::send(link.get(), &request, sizeof(request), 0) < 0) return;
  std::vector<char> buffer(kDumpBufferSize);
  for (ssize_t size = 0; (size = ::recv(link.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    std::span<const char> rest(buffer.data(), static_cast<std::size_t>(size));
    while (!rest.empty()) {
      const auto head = front_of<nlmsghdr>(rest);
      if (head.nlmsg_type != SOCK_DIAG_BY_FAMILY || head.nlmsg_len < sizeof(head) ||
          head.nlmsg_len > rest.size())
        return;
      const auto body = after_part(rest.first(head.nlmsg_len), sizeof(head));
      visit(front_of<inet_diag_msg>(body).id, segments_in(after_part(body, sizeof(inet_diag_msg))));
      rest = after_part(rest, head.nlmsg_len);
    }
  }
}

}  // namespace

std::map<std::string, TcpSegments> TcpConnections::read(std::uint16_t port) {
  const auto before = std::exchange(totals_, {});
  std::map<std::string, TcpSegments> changes;
  for (const std::uint8_t family : std::array<std::uint8_t, 2>{AF_INET, AF_INET6}) {
    for_each_connection(family, port, [&](const inet_diag_sockid& id, TcpSegments segments) {
      const std::uint64_t cookie = std::uint64_t{id.idiag_cookie[1]} << 32 | id.idiag_cookie[0];
      totals_[cookie] = segments;
      if (!before.contains(cookie)) return;
      fields::subtract(segments, before.at(cookie));
      if (segments.received + segments.sent == 0) return;
      std::array<char, INET6_ADDRSTRLEN> address{};
      ::inet_ntop(family, id.idiag_dst, address.data(), address.size());
      fields::add(changes[address.data()], segments);
    });
  }
  return changes;
}

}  // namespace whystall
