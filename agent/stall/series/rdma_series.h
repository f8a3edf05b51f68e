// RDMA ports, and the findings about them.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct RdmaSeries : Subject {
  // A driver has dozens of counters for each port.
  static constexpr MetricOptions kManyDeviceTotals{.max_series = 4096, .is_device_total = true};

  Metric port_info{this, "whystall_rdma_port_info", gauge, "device port state link_layer interface",
                   "1 for each RDMA port."};
  Metric line_rate{this, "whystall_rdma_line_bytes_per_second", gauge, "device port",
                   "A port's line rate."};
  Metric bytes{this,
               "whystall_rdma_bytes_total",
               counter,
               "device port direction",
               "Bytes of RDMA traffic.",
               kDeviceTotal};
  Metric events{this,
                "whystall_rdma_events_total",
                counter,
                "device port counter",
                "Each of the driver's other counters, under its own name.",
                kManyDeviceTotals};
  Metric saturated{this, "whystall_rdma_counter_saturated", gauge, "device port counter",
                   "1 for a counter that is stuck at its maximum."};
  Metric sample_period{this, "whystall_rdma_sample_period_seconds", gauge, "device port",
                       "How often the fast counters are read."};
  Metric findings{this, "whystall_rdma_finding", gauge, "device port kind severity",
                  "1 for each finding about a port over the verdict window."};
  Metric bandwidth_drop{this, "whystall_rdma_bandwidth_drop_ratio", gauge, "device port kind",
                        "By how much bandwidth fell while that trouble went on."};

  void fill(const Period& tick, Nanos /*now*/, SeriesStore& store) const override {
    store.clear({&bytes, &saturated, &port_info, &line_rate, &sample_period});
    for (const auto& [key, port] : tick.node.rdma) fill_port(key, port, store);
    if (update_events(tick.node.rdma, store)) return;
    store.clear(events);
    for (const auto& [key, port] : tick.node.rdma) set_totals(events, key, port.events, store);
  }

  // Also called between ticks, for OTLP's fast export.
  void fill_totals(const RdmaPortKey& key, const RdmaPort& port, SeriesStore& store) const {
    set_totals(bytes, key, port.bytes, store);
    set_totals(events, key, port.events, store);
  }

  // Findings are drawn from a window of ticks. These replace the earlier ones.
  void fill_findings(const RdmaPorts& window, const std::vector<Finding>& found,
                     SeriesStore& store) const {
    store.clear({&findings, &bandwidth_drop});
    for (const auto& [key, port] : window) {
      const std::string number = std::to_string(key.port);
      for (const Finding& finding : found) {
        if (finding.subject != key.name()) continue;
        const std::string severity(name_of(finding.severity));
        store.at(findings, {key.device, number, finding.kind, severity}).value = 1;
        if (finding.bandwidth_drop > 0)
          store.at(bandwidth_drop, {key.device, number, finding.kind}).value =
              finding.bandwidth_drop;
      }
    }
  }

 private:
  static void set_totals(const Metric& metric, const RdmaPortKey& key, const Counts& counts,
                         SeriesStore& store) {
    const std::string number = std::to_string(key.port);
    for (const auto& [name, count] : counts.named)
      store.at(metric, {key.device, number, name}).value = static_cast<double>(count.total);
  }

  // Making hundreds of series anew in each tick would be most of what idle ports cost. Both lists
  // are in the same order. Returns false if they do not have the same counters.
  bool update_events(const RdmaPorts& ports, SeriesStore& store) const {
    const auto& known = store.of(events);
    auto next = known.begin();
    for (const auto& [key, port] : ports) {
      const std::string number = std::to_string(key.port);
      for (const auto& [name, count] : port.events.named) {
        if (next == known.end()) return false;
        const auto& [labels, series] = *next++;
        if (labels[0] != key.device || labels[1] != number || labels[2] != name) return false;
        const auto total = static_cast<double>(count.total);
        if (series.value != total) store.at(events, labels).value = total;
      }
    }
    return next == known.end();
  }

  void fill_port(const RdmaPortKey& key, const RdmaPort& port, SeriesStore& store) const {
    const std::string number = std::to_string(key.port);
    set_totals(bytes, key, port.bytes, store);
    for (const std::string& name : port.saturated)
      store.at(saturated, {key.device, number, name}).value = 1;
    store.at(port_info, {key.device, number, port.state, port.link_layer, port.interface}).value =
        1;
    if (port.line_rate > 0)
      store.at(line_rate, {key.device, number}).value = static_cast<double>(port.line_rate);
    if (port.sample_period > 0)
      store.at(sample_period, {key.device, number}).value = to_seconds(port.sample_period);
  }
};

inline constexpr RdmaSeries kRdmaSeries;

}  // namespace whystall
