// This host's network stack.
#pragma once

#include "metrics/series_owner.h"
#include "stall/series/subject.h"

namespace whystall {

struct PacketSeries : Subject {
  Metric latency{this,
                 "whystall_net_latency_seconds",
                 histogram,
                 "interface stage netns",
                 "Time that packets spent in each stage of this host's network stack.",
                 at_most(640)};
  Metric drops{this, "whystall_net_drops_total", counter, "interface reason netns",
               "IP packets that the kernel dropped, by its own name for the reason."};
  Metric retransmits{this, "whystall_net_retransmitted_segments_total", counter, "netns",
                     "TCP segments that were sent again."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    const PacketCounters& packets = tick.node.packets;
    for (const auto& [key, interface] : packets.interfaces) {
      const std::string netns = netns_name(key.netns);
      const SeriesOwner owner(store, "interface " + interface.name + " in " + netns, now);
      for (std::size_t stage = 0; stage < kStageNames.size(); ++stage)
        owner.add(latency, {interface.name, kStageNames[stage], netns}, interface.stages[stage]);
    }
    for (const auto& [key, dropped] : packets.drops) {
      const std::string netns = netns_name(key.netns);
      SeriesOwner(store, "interface " + key.interface + " in " + netns, now)
          .add(drops, {key.interface, key.reason, netns}, dropped);
    }
    for (const auto& [netns, segments] : packets.retransmits) {
      SeriesOwner(store, "netns " + netns_name(netns), now)
          .add(retransmits, {netns_name(netns)}, segments);
    }
  }
};

inline constexpr PacketSeries kPacketSeries;

}  // namespace whystall
