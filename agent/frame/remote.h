// What is counted about storage beyond this node: TCP peers, the servers of NFS, Lustre and GPFS,
// and FUSE daemons.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <map>
#include <optional>
#include <string>

#include "base/fields.h"
#include "base/numbers.h"
#include "frame/histogram.h"
#include "frame/ids.h"
#include "frame/parallel.h"

namespace whystall {

using PeerId = std::uint64_t;  // 0 is none

struct Endpoint {
  std::string address;  // empty in the entry that sums up the peers past the table's limit
  std::uint16_t port = 0;
  Netns netns = kHostNetns;  // of the client
  // Where this stands for several addresses, as "10.0.2.0/23". `address` is then one of them.
  std::optional<std::string> network;

  std::string name() const {
    if (address.empty()) return "other";
    const std::string hosts = network.value_or(address);
    const bool is_ipv6 = address.find(':') != std::string::npos;
    return (is_ipv6 ? "[" + hosts + "]" : hosts) + ":" + std::to_string(port);
  }
  bool is_loopback() const { return address.starts_with("127.") || address == "::1"; }
};
FIELDS(Endpoint, 3, Stored<&T::address>, Stored<&T::port>, Stored<&T::netns>, Stored<&T::network>)

// See ws_awaited in whystall/peers.h, which has the same order.
enum class Awaited : std::uint8_t { connect, send, first_byte, pause, stream, lull, timeout, gap };
inline constexpr std::size_t kAwaitedKinds = 8;

struct Delay {
  Nanos total = 0;
  std::uint64_t packets = 0;

  double mean() const { return ratio(to_seconds(total), packets); }
};
FIELDS(Delay, 2, Counter<&T::total>, Counter<&T::packets>)

// A reading of which a period keeps the highest.
struct Peak {
  Nanos value = 0;

  void operator+=(Peak other) { value = std::max(value, other.value); }
};
FIELDS(Peak, 1, Highest<&T::value>)

struct PeerCounters {
  Endpoint endpoint;
  std::array<Nanos, kAwaitedKinds> waited{};  // summed over connections
  std::uint64_t bytes_received = 0;
  std::uint64_t bytes_sent = 0;
  std::uint64_t gaps = 0;  // in the sequence of received bytes
  std::uint64_t retransmits = 0;
  std::uint64_t pauses = 0;  // those as long as a lull
  std::uint64_t lulls = 0;
  Delay held_sending;  // on this node
  Delay held_receiving;
  Histogram connect;
  Histogram round_trip;  // until an ACK that came with no data
  Histogram first_byte;
  Nanos lowest_rtt = 0;  // as far back as TCP remembers; 0 if not known
  Peak silence;          // the longest that a waiting connection has heard nothing
  std::optional<std::uint64_t> long_replies;
  // Each job has entries of its own, which share this number. Those of mounts have none.
  std::optional<std::uint32_t> client;
  std::optional<std::uint64_t> segments;     // with data, both ways
  std::optional<std::uint64_t> repeats;      // segments that it sent again though they had arrived
  std::optional<std::uint64_t> overlapping;  // requests that were sent before the last was answered
  std::optional<std::array<Nanos, kAwaitedKinds>> unfinished;  // waits that are not in `waited` yet

  double seconds(Awaited kind) const { return to_seconds(waited[static_cast<std::size_t>(kind)]); }

  // Those too short to be data, such as refusals.
  std::uint64_t short_replies() const {
    return first_byte.count() - std::min(first_byte.count(), long_replies.value_or(UINT64_MAX));
  }

  // Whether the peer has sent data, or has made room for more of ours.
  bool was_heard() const { return bytes_received > 0 || seconds(Awaited::send) > 0; }

  // The waits under the names that users see.
  std::array<std::pair<std::string_view, double>, 6> phases() const {
    using enum Awaited;
    return {{{"connect", seconds(Awaited::connect)},
             {"send", seconds(send)},
             {"first_byte", seconds(Awaited::first_byte)},
             {"server_pause", seconds(pause)},
             {"streaming", seconds(stream) + seconds(lull)},
             {"gap", seconds(gap) + seconds(timeout)}}};
  }

  std::array<std::pair<std::string_view, const Histogram*>, 3> latencies() const {
    return {{{"connect", &connect}, {"ack", &round_trip}, {"first_byte", &first_byte}}};
  }
};
FIELDS(PeerCounters, 15, Label<&T::endpoint>, Counter<&T::waited>, Counter<&T::bytes_received>,
       Counter<&T::bytes_sent>, Counter<&T::gaps>, Counter<&T::retransmits>, Counter<&T::pauses>,
       Counter<&T::lulls>, Counter<&T::held_sending>, Counter<&T::held_receiving>,
       Counter<&T::connect>, Counter<&T::round_trip>, Counter<&T::first_byte>,
       Gauge<&T::lowest_rtt>, Counter<&T::silence>, Counter<&T::long_replies>, Label<&T::client>,
       Counter<&T::segments>, Counter<&T::repeats>, Counter<&T::overlapping>, Gauge<&T::unfinished>)

struct FlowKey {
  Tid owner = 0;  // a watched thread, or a FUSE daemon's process
  PeerId peer = 0;

  auto operator<=>(const FlowKey&) const = default;
};
FIELDS(FlowKey, 2, Stored<&T::owner>, Stored<&T::peer>)

struct ProbeCounters {
  std::uint64_t sent = 0;
  Histogram answers;
  Histogram jitter;      // each answer's time, less the fastest of the last few
  std::string obstacle;  // why the last one could not be sent, or what came instead of an answer
};
FIELDS(ProbeCounters, 4, Counter<&T::sent>, Counter<&T::answers>, Counter<&T::jitter>,
       Label<&T::obstacle>)

struct RpcKey {
  DeviceId filesystem = 0;
  PeerId peer = 0;
  std::string operation;

  auto operator<=>(const RpcKey&) const = default;
};
FIELDS(RpcKey, 3, Stored<&T::filesystem>, Stored<&T::peer>, Stored<&T::operation>)

struct RpcCounters {
  Endpoint server;
  Histogram backlog;  // before it was sent
  Histogram round_trip;
  Histogram total;

  std::array<std::pair<std::string_view, const Histogram*>, 3> stages() const {
    return {{{"backlog", &backlog}, {"round_trip", &round_trip}, {"total", &total}}};
  }
};
FIELDS(RpcCounters, 4, Label<&T::server>, Counter<&T::backlog>, Counter<&T::round_trip>,
       Counter<&T::total>)

struct FuseKey {
  DeviceId filesystem = 0;
  std::string operation;

  auto operator<=>(const FuseKey&) const = default;
};
FIELDS(FuseKey, 2, Stored<&T::filesystem>, Stored<&T::operation>)

struct RemoteCounters {
  std::map<PeerId, PeerCounters> peers;
  std::map<FlowKey, Nanos> flows;  // time waited, with waits still in progress
  std::map<PeerId, ProbeCounters> probes;
  std::map<RpcKey, RpcCounters> rpc;
  std::map<FuseKey, Histogram> fuse;
  std::map<DeviceId, Pid> fuse_daemons;  // those whose connections were followed all through
  // How often a job's connections were left out, since it had used up its share of a table. The key
  // is one of its processes.
  std::optional<std::map<Pid, std::uint64_t>> crowded_out;
  std::optional<std::map<DeviceId, LustreClient>> lustre;
  std::optional<std::map<DeviceId, GpfsClient>> gpfs;

  // Whether the filesystem's client says that it uses RDMA ports, which its mount may not show.
  bool uses_rdma(DeviceId filesystem) const {
    return (lustre && lustre->contains(filesystem) &&
            has_rdma_ports(lustre->at(filesystem).network)) ||
           (gpfs && gpfs->contains(filesystem) && gpfs->at(filesystem).total().uses_verbs);
  }

  std::map<PeerId, double> seconds_waited_by(Tid owner) const {
    std::map<PeerId, double> seconds;
    for (auto it = flows.lower_bound({owner, 0}); it != flows.end() && it->first.owner == owner;
         ++it) {
      seconds[it->first.peer] = to_seconds(it->second);
    }
    return seconds;
  }
};
FIELDS(RemoteCounters, 6, TableFromZero<&T::peers>, TableFromZero<&T::flows>,
       TableFromZero<&T::probes>, TableFromZero<&T::rpc>, TableFromZero<&T::fuse>,
       LatestEntries<&T::fuse_daemons>, PerTick<&T::crowded_out>, PerTick<&T::lustre>,
       PerTick<&T::gpfs>)

}  // namespace whystall
