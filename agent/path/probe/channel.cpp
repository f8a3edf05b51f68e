#include "path/probe/channel.h"

#include <linux/errqueue.h>
#include <linux/filter.h>
#include <linux/net_tstamp.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <cerrno>
#include <cstring>

#include <fmt/core.h>

#include "path/probe/sockets.h"

namespace whystall {
namespace {

constexpr int kStamps = SOF_TIMESTAMPING_TX_SCHED | SOF_TIMESTAMPING_RX_SOFTWARE |
                        SOF_TIMESTAMPING_SOFTWARE | SOF_TIMESTAMPING_OPT_TSONLY;
// A raw socket hears all of the node's ICMP. An answer that did not fit would be counted as loss.
constexpr int kRawBuffer = 4 << 20;
constexpr int kMostReadsAtOnce = 256;  // so that a flood cannot hold up the probes
// On a socket that receives errors, each answer to an earlier probe fails one send.
constexpr int kMostResends = 8;

struct Message {
  Bytes data;  // until the next read on this thread
  SocketAddress remote;
  Nanos stamp = 0;
  sock_extended_err error{};
  SocketAddress offender;
};

std::optional<Message> read_message(const Descriptor& socket, int flags) {
  thread_local std::array<std::uint8_t, kLargestProbe> data;
  alignas(cmsghdr) std::array<char, 256> control{};
  Message message;
  iovec piece{data.data(), data.size()};
  msghdr header{message.remote.get(), sizeof(message.remote.storage), &piece, 1, control.data(),
                control.size()};
  const ssize_t size = ::recvmsg(socket.get(), &header, flags);
  if (size < 0) return std::nullopt;
  message.data = Bytes(data.data(), static_cast<std::size_t>(size));
  for (cmsghdr* item = CMSG_FIRSTHDR(&header); item; item = CMSG_NXTHDR(&header, item)) {
    if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPING) {
      timespec time{};
      std::memcpy(&time, CMSG_DATA(item), sizeof(time));
      message.stamp = time.tv_sec * kSecond + time.tv_nsec;
    } else if (item->cmsg_type == (item->cmsg_level == IPPROTO_IP ? IP_RECVERR : IPV6_RECVERR)) {
      std::memcpy(&message.error, CMSG_DATA(item), sizeof(message.error));
      message.offender = SocketAddress::copy_of(CMSG_DATA(item) + sizeof(message.error));
    }
  }
  return message;
}

// Returns 0, or errno.
int send_with_ttl(const Descriptor& socket, SocketAddress target, int ttl, Bytes bytes) {
  const bool ipv6 = target.address().is_ipv6();
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ttl))> control{};
  iovec piece{const_cast<std::uint8_t*>(bytes.data()), bytes.size()};
  const msghdr header{target.get(), target.size(), &piece, 1, control.data(), control.size()};
  cmsghdr* item = CMSG_FIRSTHDR(&header);
  item->cmsg_len = CMSG_LEN(sizeof(ttl));
  item->cmsg_level = ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
  item->cmsg_type = ipv6 ? IPV6_HOPLIMIT : IP_TTL;
  std::memcpy(CMSG_DATA(item), &ttl, sizeof(ttl));
  return ::sendmsg(socket.get(), &header, 0) < 0 ? errno : 0;
}

// A raw TCP socket hears every connection of the node. This lets through only the headers of SYNs
// and resets, so that it costs little and no payload reaches us.
bool hear_only_handshakes(const Descriptor& socket, bool ipv6) {
  constexpr auto step = [](int code, std::uint32_t value, std::uint8_t skip_unless = 0) {
    return sock_filter{static_cast<std::uint16_t>(code), 0, skip_unless, value};
  };
  std::array program{
      step(ipv6 ? BPF_LDX | BPF_IMM : BPF_LDX | BPF_B | BPF_MSH, 0),  // the IP header's length
      step(BPF_LD | BPF_B | BPF_IND, 13),                             // TCP's flags

      step(BPF_JMP | BPF_JSET, TH_SYN | TH_RST, 3),
      step(BPF_MISC | BPF_TXA, 0),
      step(BPF_ALU, 20),  // plus a TCP header: the bytes to keep
      step(BPF_RET | BPF_A, 0),
      step(BPF_RET, 0)};
  return set_option(socket, SOL_SOCKET, SO_ATTACH_FILTER,
                    sock_fprog{program.size(), program.data()});
}

Result<Descriptor> open_raw(const TraceSettings& settings, const IpAddress& source, int protocol) {
  auto socket = open_socket(settings, source.family, SOCK_RAW, protocol);
  if (!socket) return socket;
  const SocketAddress local(source, 0);
  if ((protocol == IPPROTO_TCP && !hear_only_handshakes(*socket, source.is_ipv6())) ||
      !set_option(*socket, SOL_SOCKET, SO_TIMESTAMPING, kStamps) ||
      ::bind(socket->get(), local.get(), local.size()) != 0) {
    return fail_errno("set up a raw socket", errno);
  }
  if (!set_option(*socket, SOL_SOCKET, SO_RCVBUFFORCE, kRawBuffer)) {
    set_option(*socket, SOL_SOCKET, SO_RCVBUF, kRawBuffer);
  }
  return socket;
}

}  // namespace

Result<Channel> Channel::open(const TraceSettings& settings, const IpAddress& target) {
  const auto source = find_source(settings, target);
  if (!source) return Failure(source.error());
  Channel channel;
  ProbeShape& shape = channel.shape_;
  shape = {settings.protocol, *source, target, static_cast<std::uint16_t>(settings.target_port())};
  shape.size = std::max(static_cast<std::size_t>(settings.size), shape.smallest());
  return channel.open_raw_sockets(settings)
      .and_then([&] { return channel.open_flows(settings); })
      .map([&] { return std::move(channel); });
}

Result<> Channel::open_raw_sockets(const TraceSettings& settings) {
  auto icmp = open_raw(settings, shape_.source,
                       shape_.target.is_ipv6() ? int{IPPROTO_ICMPV6} : int{IPPROTO_ICMP});
  if (!icmp) return shape_.protocol == Protocol::udp ? Result<>() : Failure(icmp.error());
  icmp_ = std::move(*icmp);
  if (shape_.protocol != Protocol::tcp) return {};
  return open_raw(settings, shape_.source, IPPROTO_TCP).map([&](Descriptor&& socket) {
    tcp_ = std::move(socket);
  });
}

Result<> Channel::open_flows(const TraceSettings& settings) {
  const bool ipv6 = shape_.target.is_ipv6();
  for (int port = settings.first_flow; std::ssize(flows_) < settings.flow_count(); ++port) {
    if (port > 0xffff) {
      return fail(ErrorKind::bad_input,
                  fmt::format("fewer than {} ports are free from {} up", settings.flow_count(),
                              settings.first_flow),
                  "choose a lower --localport");
    }
    auto socket = open_socket(settings, shape_.target.family,
                              shape_.protocol == Protocol::tcp ? SOCK_STREAM : SOCK_DGRAM, 0);
    if (!socket) return Failure(socket.error());
    const SocketAddress local(shape_.source, port);
    if (::bind(socket->get(), local.get(), local.size()) != 0) {
      if (errno == EADDRINUSE) continue;
      return fail_errno(fmt::format("send from port {}", port), errno);
    }
    if (!set_option(*socket, SOL_SOCKET, SO_TIMESTAMPING, kStamps) ||
        (!icmp_ && !set_option(*socket, ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
                               ipv6 ? IPV6_RECVERR : IP_RECVERR, 1))) {
      return fail_errno("set up a socket", errno);
    }
    flows_[static_cast<FlowId>(port)] = std::move(*socket);
  }
  return {};
}

std::vector<FlowId> Channel::flows() const {
  std::vector<FlowId> ids;
  ids.reserve(flows_.size());
  for (const auto& [id, socket] : flows_) ids.push_back(id);
  return ids;
}

Result<Nanos> Channel::send(FlowId flow, int ttl, const Probe& probe) {
  const bool is_udp = shape_.protocol == Protocol::udp;
  const Descriptor& socket = is_udp ? flows_.at(flow) : tcp_ ? tcp_ : icmp_;
  const SocketAddress target(shape_.target, is_udp ? shape_.port : 0);
  const Nanos before = unix_now();
  int error = send_with_ttl(socket, target, ttl, probe.bytes);
  for (int tries = 0; error != 0 && error != ENOBUFS && !icmp_ && tries < kMostResends; ++tries) {
    error = send_with_ttl(socket, target, ttl, probe.bytes);
  }
  if (error == EMSGSIZE) {
    return fail(ErrorKind::bad_input,
                fmt::format("a probe of {} bytes is larger than the interface's MTU", shape_.size),
                "choose a smaller size");
  }
  // Only the first probe's failure is an error. After that, a probe that this node drops counts as
  // lost.
  if (error != 0 && error != ENOBUFS && !has_sent_) {
    return fail_errno("send a probe to " + shape_.target.text(), error,
                      "check this node's routes and firewall");
  }
  has_sent_ = true;
  return std::max(read_error_queue(socket, flow), before);
}

Nanos Channel::read_error_queue(const Descriptor& socket, FlowId flow) {
  Nanos departure = 0;
  for (int reads = 0; reads < kMostReadsAtOnce; ++reads) {
    const auto message = read_message(socket, MSG_ERRQUEUE);
    if (!message) break;
    const sock_extended_err& error = message->error;
    if (error.ee_origin == SO_EE_ORIGIN_TIMESTAMPING) departure = message->stamp;
    if ((error.ee_origin != SO_EE_ORIGIN_ICMP && error.ee_origin != SO_EE_ORIGIN_ICMP6) ||
        message->remote.address() != shape_.target || message->remote.port() != shape_.port) {
      continue;
    }
    if (auto reply =
            parse_udp_error(shape_, message->offender.address(),
                            {error.ee_type, error.ee_code, error.ee_info}, message->data)) {
      reply->flow = flow;
      reply->unix_time = message->stamp;
      replies_.push_back(std::move(*reply));
    }
  }
  return departure;
}

void Channel::read_raw(const Descriptor& socket) {
  const auto parse = &socket == &tcp_ ? parse_tcp : parse_icmp;
  for (int reads = 0; reads < kMostReadsAtOnce; ++reads) {
    const auto message = read_message(socket, 0);
    if (!message) break;
    if (auto reply = parse(shape_, message->remote.address(), message->data)) {
      reply->unix_time = message->stamp;
      replies_.push_back(std::move(*reply));
    }
  }
}

std::vector<Reply> Channel::receive(Nanos until) {
  std::vector<std::pair<FlowId, const Descriptor*>> sockets;
  if (icmp_) sockets.emplace_back(0, &icmp_);
  if (tcp_) sockets.emplace_back(0, &tcp_);
  if (shape_.protocol == Protocol::udp) {
    for (const auto& [flow, socket] : flows_) sockets.emplace_back(flow, &socket);
  }
  std::vector<pollfd> watched;
  watched.reserve(sockets.size());
  for (const auto& [flow, socket] : sockets) watched.push_back({socket->get(), POLLIN, 0});
  poll_until(watched, replies_.empty() ? until : 0);

  for (std::size_t i = 0; i < watched.size(); ++i) {
    const auto& [flow, socket] = sockets[i];
    if (watched[i].revents == 0) continue;
    if ((watched[i].revents & POLLERR) != 0) read_error_queue(*socket, flow);
    if (flow == 0) {
      read_raw(*socket);
    } else {
      ::recv(socket->get(), nullptr, 0, 0);  // discards what a server on that port sent
    }
  }
  return std::exchange(replies_, {});
}

}  // namespace whystall
