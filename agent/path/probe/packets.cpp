#include "path/probe/packets.h"

#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>

#include <algorithm>

#include <fmt/core.h>

#include "path/probe/big_endian.h"

namespace whystall {
namespace {

using Buffer = std::vector<std::uint8_t>;

constexpr std::size_t kShortHeader = 8;  // of UDP and ICMP, and the least that an error quotes
constexpr std::size_t kTcpHeader = 20;

constexpr auto read16 = big_endian_at<std::uint16_t>;
constexpr auto read32 = big_endian_at<std::uint32_t>;

void write16(Buffer& bytes, std::size_t at, std::size_t value) {
  put_big_endian(static_cast<std::uint16_t>(value), bytes, at);
}

void write32(Buffer& bytes, std::size_t at, std::uint32_t value) {
  put_big_endian(value, bytes, at);
}

std::uint8_t protocol_number(const ProbeShape& shape) {
  if (shape.protocol == Protocol::udp) return IPPROTO_UDP;
  if (shape.protocol == Protocol::tcp) return IPPROTO_TCP;
  return shape.target.is_ipv6() ? std::uint8_t{IPPROTO_ICMPV6} : std::uint8_t{IPPROTO_ICMP};
}

std::uint8_t echo_request(const ProbeShape& shape) {
  return shape.target.is_ipv6() ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
}

std::uint16_t transport_checksum(const ProbeShape& shape, Bytes segment) {
  Buffer covered(4);
  write16(covered, 0, protocol_number(shape));
  write16(covered, 2, segment.size());
  for (const Bytes part : {shape.source.bytes(), shape.target.bytes(), segment}) {
    std::ranges::copy(part, std::back_inserter(covered));
  }
  return checksum(covered);
}

Probe build_udp(const ProbeShape& shape, FlowId flow, std::uint32_t serial) {
  Buffer datagram(shape.size - shape.ip_header());
  write16(datagram, 0, flow);
  write16(datagram, 2, shape.port);
  write16(datagram, 4, datagram.size());
  write32(datagram, kShortHeader, serial);
  const std::uint16_t sum = transport_checksum(shape, datagram);
  return {{datagram.begin() + kShortHeader, datagram.end()},
          sum == 0 ? std::uint16_t{0xffff} : sum};
}

// Some switches hash the checksum in place of a port, so the payload keeps it constant.
Probe build_echo(const ProbeShape& shape, FlowId flow, std::uint32_t serial) {
  Buffer message(shape.size - shape.ip_header());
  message[0] = echo_request(shape);
  write16(message, 4, flow);
  write16(message, 6, serial);
  write16(message, 8, serial >> 16);
  write32(message, 10, ~serial);
  if (!shape.target.is_ipv6()) write16(message, 2, checksum(message));  // else the kernel does
  return {std::move(message), static_cast<std::uint16_t>(serial)};
}

Probe build_syn(const ProbeShape& shape, FlowId flow, std::uint32_t serial) {
  Buffer segment(kTcpHeader);
  write16(segment, 0, flow);
  write16(segment, 2, shape.port);
  write32(segment, 4, serial);
  segment[12] = kTcpHeader / 4 << 4;
  segment[13] = TH_SYN;
  write16(segment, 14, 0xffff);
  write16(segment, 16, transport_checksum(shape, segment));
  return {std::move(segment)};
}

// Empty if the header is malformed.
Bytes after_ipv4_header(Bytes packet) {
  if (packet.size() < 20 || packet[0] >> 4 != 4) return {};
  const std::size_t length = 4 * std::size_t{packet[0] & 0xfU};
  return length < 20 || length > packet.size() ? Bytes{} : packet.subspan(length);
}

// What follows the IP header in a quoted packet; empty unless it was bound for our target.
Bytes quoted_transport(const ProbeShape& shape, Bytes quote) {
  if (shape.target.is_ipv6()) {
    const bool ours = quote.size() >= 40 && quote[0] >> 4 == 6 &&
                      quote[6] == protocol_number(shape) &&
                      IpAddress::from_bytes(quote.subspan(24, 16)) == shape.target;
    return ours ? quote.subspan(40) : Bytes{};
  }
  const Bytes rest = after_ipv4_header(quote);
  const bool ours = !rest.empty() && (read16(quote, 6) & IP_OFFMASK) == 0 &&
                    quote[9] == protocol_number(shape) &&
                    IpAddress::from_bytes(quote.subspan(16, 4)) == shape.target;
  return ours ? rest : Bytes{};
}

// A router that adds extensions pads a short quote with zeros.
std::optional<std::uint32_t> serial_in_payload(Bytes payload) {
  if (payload.size() < 4 || read32(payload, 0) == 0) return std::nullopt;
  return read32(payload, 0);
}

void identify_echo(Bytes message, Reply& reply) {
  reply.flow = read16(message, 4);
  reply.digest = read16(message, 6);
  if (message.size() >= 14 && (read16(message, 8) != 0 || read32(message, 10) != 0)) {
    reply.serial = std::uint32_t{read16(message, 8)} << 16 | *reply.digest;
  }
}

bool identify(const ProbeShape& shape, Bytes quoted, Reply& reply) {
  if (quoted.size() < kShortHeader) return false;
  if (shape.protocol == Protocol::icmp) {
    identify_echo(quoted, reply);
    return quoted[0] == echo_request(shape);
  }
  reply.flow = read16(quoted, 0);
  if (shape.protocol == Protocol::tcp) {
    reply.serial = read32(quoted, 4);
  } else {
    reply.digest = read16(quoted, 6);
    reply.serial = serial_in_payload(quoted.subspan(kShortHeader));
  }
  return read16(quoted, 2) == shape.port;
}

std::string refusal_ipv4(const IcmpError& error) {
  switch (error.code) {
    case ICMP_NET_UNREACH:
    case ICMP_NET_UNKNOWN:
      return "no route";
    case ICMP_HOST_UNREACH:
    case ICMP_HOST_UNKNOWN:
      return "host unreachable";
    case ICMP_PORT_UNREACH:
      return "port unreachable";
    case ICMP_FRAG_NEEDED:
      return fmt::format("too big for an MTU of {}", error.mtu);
    case ICMP_NET_ANO:
    case ICMP_HOST_ANO:
    case ICMP_PKT_FILTERED:
      return "prohibited";
    default:
      return fmt::format("unreachable, code {}", error.code);
  }
}

// The IPv4 error that means the same; type 0 if there is none.
IcmpError as_ipv4(const IcmpError& error) {
  constexpr std::array<std::uint8_t, 7> kUnreachable{
      ICMP_NET_UNREACH,  ICMP_PKT_FILTERED, ICMP_NET_UNREACH, ICMP_HOST_UNREACH,
      ICMP_PORT_UNREACH, ICMP_PKT_FILTERED, ICMP_PKT_FILTERED};
  if (error.type == ICMP6_TIME_EXCEEDED) return {ICMP_TIME_EXCEEDED, error.code};
  if (error.type == ICMP6_PACKET_TOO_BIG) return {ICMP_DEST_UNREACH, ICMP_FRAG_NEEDED, error.mtu};
  if (error.type != ICMP6_DST_UNREACH || error.code >= kUnreachable.size()) return {};
  return {ICMP_DEST_UNREACH, kUnreachable[error.code]};
}

std::optional<Reply> classify(const ProbeShape& shape, const IpAddress& from, IcmpError error) {
  if (shape.target.is_ipv6()) error = as_ipv4(error);
  if (error.type == ICMP_TIME_EXCEEDED && error.code == ICMP_EXC_TTL) {
    return Reply{Answer::expired, {}, from};
  }
  if (error.type != ICMP_DEST_UNREACH || error.code > NR_ICMP_UNREACH) return std::nullopt;
  // A firewall on the way rejects with the same code, but under its own address.
  if (from != shape.target) return Reply{Answer::refused, refusal_ipv4(error), from};
  const bool expected = shape.protocol == Protocol::udp && error.code == ICMP_PORT_UNREACH;
  return Reply{Answer::reached, expected ? "" : refusal_ipv4(error), from};
}

}  // namespace

std::uint16_t checksum(Bytes bytes) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) sum += std::uint64_t{bytes[i]} << (i % 2 ? 0 : 8);
  while (sum >> 16 != 0) sum = (sum & 0xffff) + (sum >> 16);
  return static_cast<std::uint16_t>(~sum);
}

Probe build_probe(const ProbeShape& shape, FlowId flow, std::uint32_t serial) {
  if (shape.protocol == Protocol::udp) return build_udp(shape, flow, serial);
  return shape.protocol == Protocol::icmp ? build_echo(shape, flow, serial)
                                          : build_syn(shape, flow, serial);
}

std::optional<Reply> parse_icmp(const ProbeShape& shape, const IpAddress& from, Bytes packet) {
  const bool ipv6 = shape.target.is_ipv6();
  const Bytes message = ipv6 ? packet : after_ipv4_header(packet);
  // The kernel checks the sum only for IPv6.
  if (message.size() < kShortHeader || (!ipv6 && checksum(message) != 0)) return std::nullopt;

  if (message[0] == (ipv6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY)) {
    if (shape.protocol != Protocol::icmp || message[1] != 0 || from != shape.target) {
      return std::nullopt;
    }
    Reply reply{Answer::reached, {}, from};
    identify_echo(message, reply);
    return reply;
  }
  auto reply = classify(shape, from,
                        {message[0], message[1], ipv6 ? read32(message, 4) : read16(message, 6)});
  const Bytes quoted = quoted_transport(shape, message.subspan(kShortHeader));
  return reply && identify(shape, quoted, *reply) ? reply : std::nullopt;
}

std::optional<Reply> parse_tcp(const ProbeShape& shape, const IpAddress& from, Bytes packet) {
  const Bytes segment = shape.target.is_ipv6() ? packet : after_ipv4_header(packet);
  if (segment.size() < kTcpHeader || from != shape.target || read16(segment, 0) != shape.port ||
      (segment[13] & TH_ACK) == 0 || (segment[13] & (TH_SYN | TH_RST)) == 0) {
    return std::nullopt;
  }
  return Reply{Answer::reached, {}, from, read16(segment, 2), read32(segment, 8) - 1};
}

std::optional<Reply> parse_udp_error(const ProbeShape& shape, const IpAddress& from,
                                     const IcmpError& error, Bytes payload) {
  auto reply = classify(shape, from, error);
  if (reply) reply->serial = serial_in_payload(payload);
  return reply;
}

}  // namespace whystall
