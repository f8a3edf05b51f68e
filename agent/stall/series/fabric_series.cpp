#include "stall/series/fabric_series.h"

namespace whystall {
namespace {

Labels labels_of(const BurstKey& key) {
  return {key.device, key.signal, std::string(key.kind()), netns_name(key.netns)};
}

void count_bursts(const BurstKey& key, const Bursts& bursts, Nanos now, SeriesStore& store) {
  const std::string owner = "bursts on " + key.device + " in " + netns_name(key.netns);
  store.note_seen(owner, now);
  store.at(metric::kBursts, labels_of(key), owner).value += static_cast<double>(bursts.count);
  store.at(metric::kBurstSeconds, labels_of(key), owner).value += to_seconds(bursts.total);
}

// increase() misses the first event of a series that begins with it. Virtual interfaces come and go
// by the hundred, so theirs do begin so.
void start_burst_counts(const NodeCounters& node, Nanos now, SeriesStore& store) {
  const auto start = [&](const std::string& device, Netns netns, const auto& signals) {
    for (const std::string_view signal : signals) {
      count_bursts({device, netns, std::string(signal)}, {}, now, store);
      if (signal.ends_with("_bytes"))
        count_bursts({device, netns, std::string(signal), true}, {}, now, store);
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

void record_port(const RdmaPortKey& key, const RdmaPort& port, SeriesStore& store) {
  const std::string number = std::to_string(key.port);
  record_rdma_totals(key, port, store);
  for (const std::string& name : port.saturated)
    store.at(metric::kRdmaSaturated, {key.device, number, name}).value = 1;
  store.at(metric::kRdmaPortInfo, {key.device, number, port.state, port.link_layer, port.interface})
      .value = 1;
  if (port.line_rate > 0)
    store.at(metric::kRdmaLineRate, {key.device, number}).value =
        static_cast<double>(port.line_rate);
  if (port.sample_period > 0)
    store.at(metric::kRdmaSamplePeriod, {key.device, number}).value =
        to_seconds(port.sample_period);
}

}  // namespace

void record_rdma_totals(const RdmaPortKey& key, const RdmaPort& port, SeriesStore& store) {
  const std::string number = std::to_string(key.port);
  const auto set_totals = [&](const Metric& metric, const Counts& counts) {
    for (const auto& [name, count] : counts.named)
      store.at(metric, {key.device, number, name}).value = static_cast<double>(count.total);
  };
  set_totals(metric::kRdmaBytes, port.bytes);
  set_totals(metric::kRdmaEvents, port.events);
}

void record_fabric(const Period& period, Nanos now, SeriesStore& store) {
  for (const Metric* metric :
       {&metric::kRdmaBytes, &metric::kRdmaEvents, &metric::kRdmaSaturated, &metric::kRdmaPortInfo,
        &metric::kRdmaLineRate, &metric::kRdmaSamplePeriod}) {
    store.clear(*metric);
  }
  for (const auto& [key, port] : period.node.rdma) record_port(key, port, store);

  start_burst_counts(period.node, now, store);
  for (const auto& [key, bursts] : period.node.bursts) count_bursts(key, bursts, now, store);
}

void record_fabric_findings(const RdmaPorts& window, const std::vector<Finding>& findings,
                            SeriesStore& store) {
  store.clear(metric::kRdmaFinding);
  store.clear(metric::kRdmaBandwidthDrop);
  for (const auto& [key, port] : window) {
    const std::string number = std::to_string(key.port);
    for (const Finding& finding : findings) {
      if (finding.subject != key.name()) continue;
      store
          .at(metric::kRdmaFinding,
              {key.device, number, finding.kind, std::string(name_of(finding.severity))})
          .value = 1;
      if (finding.bandwidth_drop > 0) {
        store.at(metric::kRdmaBandwidthDrop, {key.device, number, finding.kind}).value =
            finding.bandwidth_drop;
      }
    }
  }
}

void record_burst_peaks(const BurstTable& window, SeriesStore& store) {
  for (const Metric* metric :
       {&metric::kBurstLongest, &metric::kBurstPeakRate, &metric::kBurstPeakLatency}) {
    store.clear(*metric);
  }
  for (const auto& [key, bursts] : window) {
    store.at(metric::kBurstLongest, labels_of(key)).value = to_seconds(bursts.longest);
    store.at(key.is_latency() ? metric::kBurstPeakLatency : metric::kBurstPeakRate, labels_of(key))
        .value = bursts.peak;
  }
}

}  // namespace whystall
