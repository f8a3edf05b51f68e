// Builds path probes, and reads the answers. A flow's 5-tuple must not change, so a probe's serial
// number goes where no switch hashes: in the payload and checksum, or in the sequence number.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/address.h"
#include "path/model/trace.h"

namespace whystall {

// What all the probes of one trace have in common.
struct ProbeShape {
  Protocol protocol = Protocol::udp;
  IpAddress source;
  IpAddress target;
  std::uint16_t port = 0;
  std::size_t size = 0;  // with the IP header; at least smallest()

  std::size_t ip_header() const { return target.is_ipv6() ? 40 : 20; }
  std::size_t smallest() const { return ip_header() + 16; }
};

struct Probe {
  std::vector<std::uint8_t> bytes;  // a UDP payload, or all that follows the IP header
  // Identifies the probe when a router quotes only the first eight bytes after the IP header.
  std::uint16_t digest = 0;
};

// The serial number is never 0.
Probe build_probe(const ProbeShape& shape, FlowId flow, std::uint32_t serial);

struct Reply {
  Answer answer = Answer::none;
  std::string refusal;
  IpAddress from;
  FlowId flow = 0;
  std::optional<std::uint32_t> serial;
  std::optional<std::uint16_t> digest;
  Nanos unix_time = 0;  // the kernel's stamp; 0 if it gave none
};

// These take what a raw socket gives: with the IP header for IPv4, and without for IPv6. They
// return nothing for a packet that is malformed, or is no answer to a probe of this shape.
std::optional<Reply> parse_icmp(const ProbeShape& shape, const IpAddress& from, Bytes packet);
std::optional<Reply> parse_tcp(const ProbeShape& shape, const IpAddress& from, Bytes packet);

struct IcmpError {
  std::uint8_t type = 0;
  std::uint8_t code = 0;
  std::uint32_t mtu = 0;
};

// For an error that the kernel has matched to a UDP socket, with the payload that it quoted.
std::optional<Reply> parse_udp_error(const ProbeShape& shape, const IpAddress& from,
                                     const IcmpError& error, Bytes payload);

// The Internet checksum. It is 0 over bytes that hold their own.
std::uint16_t checksum(Bytes bytes);

}  // namespace whystall
