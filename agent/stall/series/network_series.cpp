#include "stall/series/network_series.h"

#include "base/maps.h"

namespace whystall {
namespace {

// The series of one thing that comes and goes. None is made until it has something to count.
class Owner {
 public:
  using LabelList = std::initializer_list<std::string_view>;

  Owner(SeriesStore& store, std::string name, Nanos now) : store_(store), name_(std::move(name)) {
    store.note_seen(name_, now);
  }

  void add(const Metric& metric, LabelList labels, const Histogram& latencies) const {
    if (!latencies.buckets.empty())
      store_.at(metric, {labels.begin(), labels.end()}, name_).histogram += latencies;
  }

  template <typename Number>
  void add(const Metric& metric, LabelList labels, Number amount) const {
    if (amount > 0)
      store_.at(metric, {labels.begin(), labels.end()}, name_).value += static_cast<double>(amount);
  }

 private:
  SeriesStore& store_;
  std::string name_;
};

void record_packets(const PacketCounters& packets, Nanos now, SeriesStore& store) {
  for (const auto& [key, interface] : packets.interfaces) {
    const std::string netns = netns_name(key.netns);
    const Owner owner(store, "interface " + interface.name + " in " + netns, now);
    for (std::size_t stage = 0; stage < kStageNames.size(); ++stage) {
      owner.add(metric::kNetLatency, {interface.name, kStageNames[stage], netns},
                interface.stages[stage]);
    }
  }
  for (const auto& [key, dropped] : packets.drops) {
    const std::string netns = netns_name(key.netns);
    Owner(store, "interface " + key.interface + " in " + netns, now)
        .add(metric::kNetDrops, {key.interface, key.reason, netns}, dropped);
  }
  for (const auto& [netns, segments] : packets.retransmits) {
    Owner(store, "netns " + netns_name(netns), now)
        .add(metric::kNetRetransmits, {netns_name(netns)}, segments);
  }
}

void record_peer(const PeerCounters& peer, const ProbeCounters& probes, Nanos now,
                 SeriesStore& store) {
  const std::string name = peer.endpoint.name();
  const std::string netns = netns_name(peer.endpoint.netns);
  const Owner owner(store, "peer " + name + " in " + netns, now);
  for (const auto& [kind, histogram] : peer.latencies())
    owner.add(metric::kPeerLatency, {name, kind, netns}, *histogram);
  owner.add(metric::kPeerLatency, {name, "probe", netns}, probes.answers);
  for (const auto& [phase, seconds] : peer.phases()) {
    owner.add(metric::kPeerWait, {name, phase, netns}, seconds);
  }
  owner.add(metric::kPeerBytes, {name, "receive", netns}, peer.bytes_received);
  owner.add(metric::kPeerBytes, {name, "transmit", netns}, peer.bytes_sent);
  owner.add(metric::kPeerProbes, {name, netns}, probes.sent);
}

}  // namespace

void record_network(const Period& period, Nanos now, SeriesStore& store) {
  const RemoteCounters& remote = period.node.remote;
  record_packets(period.node.packets, now, store);
  for (const auto& [id, peer] : remote.peers)
    record_peer(peer, value_in(remote.probes, id), now, store);

  for (const auto& [key, calls] : remote.rpc) {
    const std::string mount = period.mount_name(key.filesystem);
    const Owner owner(store, "mount " + mount, now);
    for (const auto& [stage, latencies] : calls.stages()) {
      owner.add(metric::kNfsLatency, {mount, calls.server.name(), key.operation, stage},
                *latencies);
    }
  }
  for (const auto& [key, latencies] : remote.fuse) {
    const std::string mount = period.mount_name(key.filesystem);
    Owner(store, "mount " + mount, now)
        .add(metric::kFuseLatency, {mount, key.operation}, latencies);
  }
}

}  // namespace whystall
