#include "stall/report/node_report.h"

#include <fmt/core.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/fabric/findings.h"

namespace whystall {
namespace {

void add_latency(std::string_view name, const Histogram& latencies, std::vector<Latency>& into) {
  if (const auto spread = spread_of(latencies))
    into.push_back({std::string(name), latencies.count(), latencies.mean(), *spread});
}

void add_devices(const Period& window, Report& report) {
  for (const auto& [id, disk] : window.node.disks) {
    DeviceReport device{disk.name,
                        share(to_seconds(disk.busy), window.seconds),
                        disk.reads_in_flight + disk.writes_in_flight,
                        {},
                        {},
                        {}};
    for (const DeviceId member : disk.members) {
      if (const DiskCounters* known = find_in(window.node.disks, member))
        device.members.push_back(known->name);
    }
    std::uint64_t errors = 0;
    for (std::size_t i = 0; i < disk.ops.size(); ++i) {
      const BlockOpCounters& op = disk.ops[i];
      if (op.requests == 0) continue;
      device.ops.push_back({kBlockOpNames[i], op.requests, op.bytes, op.errors, spread_of(op.queue),
                            spread_of(op.device)});
      // Drivers refuse discards and flushes that they do not support, which harms nothing.
      if (i == kBlockRead || i == kBlockWrite) errors += op.errors;
    }
    for (const auto& [key, use] : window.node.io_owners) {
      if (key.disk == id) device.owners.push_back({use.cgroup, use.requests, use.bytes});
    }
    std::ranges::stable_sort(device.owners, std::greater{}, &DeviceOwnerReport::bytes);
    if (errors > 0) {
      report.findings.push_back({"block_errors", Severity::critical, disk.name,
                                 fmt::format("{} failed on {}: check the kernel log (dmesg)",
                                             format_count(errors, "request"), disk.name)});
    }
    if (disk.ever_used || device.in_flight > 0 || !device.ops.empty())
      report.devices.push_back(std::move(device));
  }
}

void add_packets(const PacketCounters& packets, Report& report) {
  for (const auto& [key, counters] : packets.interfaces) {
    InterfaceReport interface {
      counters.name, key.netns, {}
    };
    for (std::size_t stage = 0; stage < kStageNames.size(); ++stage)
      add_latency(kStageNames[stage], counters.stages[stage], interface.stages);
    if (!interface.stages.empty()) report.interfaces.push_back(std::move(interface));
  }
  const auto is_zero = [](const auto& entry) { return entry.second == 0; };
  std::erase_if(report.drops = packets.drops, is_zero);
  std::erase_if(report.retransmits = packets.retransmits, is_zero);
}

void add_peers(const RemoteCounters& remote, Report& report) {
  for (const auto& [id, counters] : remote.peers) {
    const ProbeCounters probes = value_in(remote.probes, id);
    const auto phases = counters.phases();
    PeerReport peer{counters.endpoint,
                    counters.bytes_received,
                    counters.bytes_sent,
                    counters.gaps,
                    counters.retransmits,
                    probes.sent,
                    {},
                    {phases.begin(), phases.end()}};
    for (const auto& [kind, histogram] : counters.latencies())
      add_latency(kind, *histogram, peer.latencies);
    add_latency("probe", probes.answers, peer.latencies);
    add_latency("probe_jitter", probes.jitter, peer.latencies);
    if (total_of(peer.waited) > 0 || probes.sent > 0) report.peers.push_back(std::move(peer));
  }
  std::ranges::stable_sort(report.peers, std::greater{},
                           [](const PeerReport& peer) { return total_of(peer.waited); });
}

void add_mount_ops(const Period& window, Report& report) {
  for (const auto& [key, calls] : window.node.remote.rpc) {
    MountOpReport op{window.mount_name(key.filesystem), calls.server.name(), key.operation, {}};
    for (const auto& [stage, latencies] : calls.stages()) add_latency(stage, *latencies, op.stages);
    if (!op.stages.empty()) report.mount_ops.push_back(std::move(op));
  }
  for (const auto& [key, latencies] : window.node.remote.fuse) {
    MountOpReport op{window.mount_name(key.filesystem), {}, key.operation, {}};
    add_latency("total", latencies, op.stages);
    if (!op.stages.empty()) report.mount_ops.push_back(std::move(op));
  }
}

}  // namespace

std::optional<Spread> spread_of(const Histogram& latencies, std::uint64_t fewest) {
  if (latencies.count() < fewest) return std::nullopt;
  return Spread{latencies.quantile(0.5), latencies.quantile(0.99)};
}

void report_node(const Period& window, Report& report) {
  add_devices(window, report);
  add_packets(window.node.packets, report);
  add_peers(window.node.remote, report);
  add_mount_ops(window, report);
  report.gpus = window.node.gpu.devices;
  report.rdma_ports = window.node.rdma;
  report.bursts = window.node.bursts;
  std::ranges::move(fabric_findings(window.node.rdma), std::back_inserter(report.findings));
}

}  // namespace whystall
