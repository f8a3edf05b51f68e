// What to probe along a path, and what became of each probe.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fields.h"
#include "base/numbers.h"
#include "base/time.h"

namespace whystall {

enum class Protocol : std::uint8_t { udp, icmp, tcp };
inline constexpr std::array<std::string_view, 3> kProtocolNames{"udp", "icmp", "tcp"};

constexpr bool is_known(Protocol value) {
  switch (value) {
    case Protocol::udp:
    case Protocol::icmp:
    case Protocol::tcp:
      return true;
  }
  return false;
}

constexpr std::string_view name_of(Protocol protocol) {
  return kProtocolNames[static_cast<std::size_t>(protocol)];
}

inline std::optional<Protocol> protocol_named(std::string_view name) {
  const auto* found = std::ranges::find(kProtocolNames, name);
  if (found == kProtocolNames.end()) return std::nullopt;
  return static_cast<Protocol>(found - kProtocolNames.begin());
}

// A source port, or an ICMP identifier.
using FlowId = std::uint16_t;

inline constexpr int kHighestTtl = 255;
// Each flow holds a socket and a port.
inline constexpr int kMostFlows = 256;
// In bytes: the largest jumbo frame that switches commonly take.
inline constexpr int kLargestProbe = 9216;
inline constexpr int kUnusedPort = 33434;  // traceroute's, which firewalls know

struct TraceSettings {
  std::string host;
  int family = 0;  // AF_INET or AF_INET6; 0 for either
  Protocol protocol = Protocol::udp;
  int port = 0;   // 0 for the protocol's usual one
  int flows = 0;  // 0 for the usual number: see flow_count()
  // The same in every run, so that a flow can be compared with its baseline.
  int first_flow = 40001;
  int first_ttl = 1;
  int max_ttl = 30;
  int max_unknown = 10;  // silent hops in a row, past which nothing is probed
  int size = 64;         // with the IP header
  int tos = 0;
  std::uint32_t mark = 0;
  std::string source;  // an address
  std::string interface;
  // A router reports an unreachable host only after three seconds of ARP, and that answer must
  // still count.
  Nanos timeout = 4 * kSecond;

  // Sixteen flows are likely to meet each of a handful of ECMP paths. ICMP gets one, since switches
  // do not hash on its identifier.
  int flow_count() const { return flows > 0 ? flows : protocol == Protocol::icmp ? 1 : 16; }
  int target_port() const { return port > 0 ? port : protocol == Protocol::tcp ? 80 : kUnusedPort; }
};

struct Losses {
  std::uint64_t sent = 0;
  std::uint64_t lost = 0;

  std::uint64_t received() const { return sent - lost; }
  double fraction() const { return ratio(lost, sent); }

  Losses& operator+=(const Losses& more) {
    sent += more.sent;
    lost += more.lost;
    return *this;
  }
};
FIELDS(Losses, 2, Stored<&T::sent>, Stored<&T::lost>)

enum class Answer : std::uint8_t { none, expired, reached, refused };

struct ProbeOutcome {
  Nanos sent_at = 0;
  FlowId flow = 0;
  int ttl = 0;
  Answer answer = Answer::none;
  std::string address;
  Nanos round_trip = 0;
  std::string refusal;  // may also be set with Answer::reached

  Losses as_losses() const { return {1, answer == Answer::none ? 1U : 0U}; }
};

// How far one flow gets.
struct FlowExtent {
  int furthest = 0;  // the last router that passed it on
  int end = 0;       // where it arrives or is refused; 0 if not known

  void note(const ProbeOutcome& outcome) {
    if (outcome.answer == Answer::expired) {
      furthest = std::max(furthest, outcome.ttl);
      if (outcome.ttl >= end) end = 0;
    } else if (outcome.answer != Answer::none && (end == 0 || outcome.ttl < end)) {
      end = outcome.ttl;
      furthest = std::min(furthest, end - 1);
    }
  }
};

}  // namespace whystall
