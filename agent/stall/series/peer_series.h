// The TCP servers that watched jobs talk to.
#pragma once

#include "base/maps.h"
#include "metrics/series_owner.h"
#include "stall/series/subject.h"

namespace whystall {

struct PeerSeries : Subject {
  Metric latency{this,
                 "whystall_peer_latency_seconds",
                 histogram,
                 "peer stage netns",
                 "Time until a watched job's peer answered a SYN, data, a request or a probe.",
                 at_most(512)};
  Metric wait_seconds{this, "whystall_peer_wait_seconds_total", counter, "peer phase netns",
                      "Time that connections to a peer waited, by what they waited for."};
  Metric bytes{this, "whystall_peer_bytes_total", counter, "peer direction netns",
               "Bytes of TCP data exchanged with a peer."};
  Metric probes_sent{this, "whystall_peer_probes_total", counter, "peer netns",
                     "Probes sent to a peer."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    const RemoteCounters& remote = tick.node.remote;
    for (const auto& [id, peer] : remote.peers)
      fill_peer(peer, value_in(remote.probes, id), now, store);
  }

 private:
  void fill_peer(const PeerCounters& peer, const ProbeCounters& probes, Nanos now,
                 SeriesStore& store) const {
    const std::string name = peer.endpoint.name();
    const std::string netns = netns_name(peer.endpoint.netns);
    const SeriesOwner owner(store, "peer " + name + " in " + netns, now);
    for (const auto& [stage, latencies] : peer.latencies())
      owner.add(latency, {name, stage, netns}, *latencies);
    owner.add(latency, {name, "probe", netns}, probes.answers);
    for (const auto& [phase, seconds] : peer.phases())
      owner.add(wait_seconds, {name, phase, netns}, seconds);
    owner.add(bytes, {name, "receive", netns}, peer.bytes_received);
    owner.add(bytes, {name, "transmit", netns}, peer.bytes_sent);
    owner.add(probes_sent, {name, netns}, probes.sent);
  }
};

inline constexpr PeerSeries kPeerSeries;

}  // namespace whystall
