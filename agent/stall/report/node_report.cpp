#include "stall/report/node_report.h"

#include <fmt/core.h>

#include "base/maps.h"
#include "base/units.h"
#include "frame/arithmetic.h"
#include "stall/fabric/findings.h"

namespace whystall {
namespace {

void add_devices(const Period& window, Report& report) {
  for (const auto& [id, disk] : window.node.disks) {
    if (!disk.ever_used && disk.in_flight() == 0 && !disk.has_requests()) continue;
    DeviceReport device{disk, share(to_seconds(disk.busy), window.seconds)};
    for (const DeviceId member : disk.members) {
      if (const DiskCounters* known = find_in(window.node.disks, member))
        device.members.push_back(known->name);
    }
    for (const auto& [key, use] : window.node.io_owners) {
      if (key.disk == id) device.owners.push_back(use);
    }
    std::ranges::stable_sort(device.owners, std::greater{}, &IoUse::bytes);
    report.devices.push_back(std::move(device));

    // Drivers refuse discards and flushes that they do not support, which harms nothing.
    std::uint64_t errors = 0;
    for (const std::size_t op : {kBlockRead, kBlockWrite})
      errors += disk.ops[op].requests > 0 ? disk.ops[op].errors : 0;
    if (errors > 0) {
      report.findings.push_back({"block_errors", Severity::critical, disk.name,
                                 fmt::format("{} failed on {}: check the kernel log (dmesg)",
                                             format_count(errors, "request"), disk.name)});
    }
  }
}

void add_peers(const RemoteCounters& remote, Report& report) {
  // Jobs have entries of their own, but a peer is listed once.
  std::map<std::pair<std::string, Netns>, PeerReport> by_name;
  for (const auto& [id, counters] : remote.peers) {
    PeerReport& peer = by_name[{counters.endpoint.name(), counters.endpoint.netns}];
    fields::add(peer.counters, counters);
    fields::add(peer.probes, value_in(remote.probes, id));
  }
  for (auto& [name, peer] : by_name) {
    const auto phases = peer.counters.phases();
    peer.waited = {phases.begin(), phases.end()};
    if (total_of(peer.waited) > 0 || peer.probes.sent > 0) report.peers.push_back(std::move(peer));
  }
  std::ranges::stable_sort(report.peers, std::greater{},
                           [](const PeerReport& peer) { return total_of(peer.waited); });
}

void add_mount_ops(const Period& window, Report& report) {
  const auto add = [&](const auto& key, std::string server, const RpcCounters& calls) {
    const auto is_used = [](const auto& stage) { return stage.second->count() > 0; };
    if (std::ranges::none_of(calls.stages(), is_used)) return;
    report.mount_ops.push_back(
        {window.mount_name(key.filesystem), std::move(server), key.operation, calls});
  };
  for (const auto& [key, calls] : window.node.remote.rpc) add(key, calls.server.name(), calls);
  for (const auto& [key, latencies] : window.node.remote.fuse) add(key, "", {.total = latencies});
}

// An eviction fails the calls in flight, so it can cost a job its data and none of its time.
void add_evictions(const Period& window, Report& report) {
  if (!window.node.remote.lustre) return;
  for (const auto& [filesystem, client] : *window.node.remote.lustre) {
    std::vector<std::string> targets;
    for (const auto& [name, target] : client.targets) {
      if (target.was_evicted) targets.push_back(name + " on " + target.server);
    }
    if (targets.empty()) continue;
    const std::string mount = window.mount_name(filesystem);
    report.findings.push_back(
        {"lustre_eviction", Severity::critical, mount,
         fmt::format("{} evicted this node, so writes to {} that were still cached are lost: check "
                     "the kernel log (dmesg)",
                     format_list(targets, 3), mount)});
  }
}

}  // namespace

void report_node(const Period& window, Report& report) {
  report.node = window.node;
  const auto is_zero = [](const auto& entry) { return entry.second == 0; };
  std::erase_if(report.node.packets.drops, is_zero);
  std::erase_if(report.node.packets.retransmits, is_zero);

  add_devices(window, report);
  add_peers(window.node.remote, report);
  add_mount_ops(window, report);
  add_evictions(window, report);
  std::ranges::move(fabric_findings(window.node.rdma), std::back_inserter(report.findings));
}

}  // namespace whystall
