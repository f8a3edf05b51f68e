// Bursts and dips on disks, interfaces and RDMA ports.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct BurstSeries : Subject {
  Metric count{this,
               "whystall_bursts_total",
               counter,
               "device signal kind netns",
               "Bursts and dips in a fast series.",
               at_most(512)};
  Metric seconds{this,
                 "whystall_burst_seconds_total",
                 counter,
                 "device signal kind netns",
                 "Their lengths, added up.",
                 at_most(512)};
  Metric longest{this,
                 "whystall_burst_longest_seconds",
                 gauge,
                 "device signal kind netns",
                 "The longest of the last minute.",
                 at_most(512)};
  Metric peak_rate{this,
                   "whystall_burst_peak_per_second",
                   gauge,
                   "device signal kind netns",
                   "The highest rate in a burst, or the lowest in a dip, of the last minute.",
                   at_most(512)};
  Metric peak_latency{this,
                      "whystall_burst_peak_latency_seconds",
                      gauge,
                      "device signal kind netns",
                      "The highest latency in a disk's bursts of the last minute.",
                      at_most(512)};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    start_at_zero(tick.node, now, store);
    for (const auto& [key, bursts] : tick.node.bursts) add(key, bursts, now, store);
  }

  // Peaks are taken over a window of ticks. These replace the earlier ones.
  void fill_peaks(const BurstTable& window, SeriesStore& store) const {
    store.clear({&longest, &peak_rate, &peak_latency});
    for (const auto& [key, bursts] : window) {
      store.at(longest, labels_of(key)).value = to_seconds(bursts.longest);
      store.at(key.is_latency() ? peak_latency : peak_rate, labels_of(key)).value = bursts.peak;
    }
  }

 private:
  static Labels labels_of(const BurstKey& key) {
    return {key.device, key.signal, std::string(key.kind()), netns_name(key.netns)};
  }

  static std::string owner_of(const std::string& device, Netns netns) {
    return "bursts on " + device + " in " + netns_name(netns);
  }

  void add(const BurstKey& key, const Bursts& bursts, Nanos now, SeriesStore& store) const {
    const std::string owner = owner_of(key.device, key.netns);
    store.note_seen(owner, now);
    store.at(count, labels_of(key), owner).value += static_cast<double>(bursts.count);
    store.at(seconds, labels_of(key), owner).value += to_seconds(bursts.total);
  }

  // increase() misses the first burst of a series that did not exist before it, so real devices get
  // their series early. Virtual interfaces do not, because they come and go by the hundred.
  void start_at_zero(const NodeCounters& node, Nanos now, SeriesStore& store) const {
    const auto start = [&](const std::string& device, Netns netns, const auto& signals) {
      if (store.of(count).contains(labels_of({device, netns, std::string(signals.back())})))
        return store.note_seen(owner_of(device, netns), now);
      for (const std::string_view signal : signals) {
        add({device, netns, std::string(signal)}, {}, now, store);
        if (signal.ends_with("_bytes"))  // only rates of bytes also have dips
          add({device, netns, std::string(signal), true}, {}, now, store);
      }
    };
    for (const auto& [key, port] : node.rdma) start(key.name(), kHostNetns, kRdmaSignals);
    for (const auto& [id, disk] : node.disks) {
      if (disk.ever_used) start(disk.name, kHostNetns, kDiskSignals);
    }
    for (const auto& [key, interface] : node.packets.interfaces) {
      if (interface.is_hardware) start(interface.name, key.netns, kInterfaceSignals);
    }
  }
};

inline constexpr BurstSeries kBurstSeries;

}  // namespace whystall
