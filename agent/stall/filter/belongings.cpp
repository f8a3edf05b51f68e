#include "stall/filter/belongings.h"

#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

template <typename Table, typename IsOwn>
Table own_entries(const Table& table, IsOwn is_own) {
  Table kept;
  for (const auto& entry : table) {
    if (is_own(entry.first)) kept.insert(kept.end(), entry);
  }
  return kept;
}

template <typename Table, typename IsOwn>
std::optional<Table> own_entries(const std::optional<Table>& table, IsOwn is_own) {
  return table ? std::optional(own_entries(*table, is_own)) : std::nullopt;
}

std::set<Pid> daemons_of(const RemoteCounters& remote, const Belongings& own) {
  std::set<Pid> daemons;
  for (const auto& [filesystem, daemon] : remote.fuse_daemons) {
    if (own.filesystems.contains(filesystem)) daemons.insert(daemon);
  }
  return daemons;
}

RemoteCounters visible_remote(const RemoteCounters& remote, const Belongings& own) {
  const std::set<Pid> daemons = daemons_of(remote, own);
  const auto is_peer = [&](PeerId peer) { return own.peers.contains(peer); };
  const auto is_on_mount = [&](const auto& key) {
    return own.filesystems.contains(key.filesystem);
  };
  const auto is_flow = [&](const FlowKey& key) {
    return own.threads.contains(key.owner) || daemons.contains(key.owner);
  };
  RemoteCounters kept;
  kept.peers = own_entries(remote.peers, is_peer);
  kept.flows = own_entries(remote.flows, is_flow);
  kept.probes = own_entries(remote.probes, is_peer);
  kept.rpc = own_entries(remote.rpc, is_on_mount);
  kept.fuse = own_entries(remote.fuse, is_on_mount);
  const auto is_mount = [&](DeviceId filesystem) { return own.filesystems.contains(filesystem); };
  kept.fuse_daemons = own_entries(remote.fuse_daemons, is_mount);
  kept.lustre = own_entries(remote.lustre, is_mount);
  kept.gpfs = own_entries(remote.gpfs, is_mount);
  kept.crowded_out = own_entries(remote.crowded_out, [&](Pid pid) { return own.has(pid); });
  return kept;
}

PacketCounters visible_packets(const PacketCounters& packets, const std::set<Netns>& namespaces) {
  const auto is_in_one = [&](const auto& key) { return namespaces.contains(key.netns); };
  PacketCounters kept;
  kept.interfaces = own_entries(packets.interfaces, is_in_one);
  kept.drops = own_entries(packets.drops, is_in_one);
  kept.retransmits =
      own_entries(packets.retransmits, [&](Netns netns) { return namespaces.contains(netns); });
  return kept;
}

// Who else is on a GPU matters only where the job is on it too.
GpuSide visible_gpus(const GpuSide& gpu, const Belongings& own) {
  GpuSide kept;
  kept.devices = gpu.devices;
  for (auto& [index, device] : kept.devices) {
    if (std::ranges::none_of(device.processes, [&](const auto& one) { return own.has(one.first); }))
      device.processes.clear();
  }
  kept.calls = own_entries(gpu.calls,
                           [&](Tid tid) { return own.processes.contains(gpu.calls.at(tid).pid); });
  kept.probes = own_entries(gpu.probes, [&](Pid pid) { return own.processes.contains(pid); });
  return kept;
}

}  // namespace

bool Belongings::shares(const std::string& cgroup) const {
  return std::ranges::any_of(cgroups, [&](const std::string& own) {
    return is_within(own, cgroup) || (own.size() > 1 && is_within(cgroup, own));
  });
}

void Belongings::add(const JobPeriod& job) {
  processes.insert(job.all_pids.begin(), job.all_pids.end());
  outsiders.insert(job.outsiders.begin(), job.outsiders.end());
  const auto add_sources = [&](const auto& by_source) {
    for (const auto& [key, seconds] : by_source) {
      filesystems.insert(key.filesystem);
      peers.insert(key.peer);
    }
  };
  for (const auto& [pid, rank] : job.ranks) {
    const Placement& place = rank.placement;
    for (const auto* paths : {&place.cpu_cgroups, &place.memory_cgroups, &place.io_cgroups})
      cgroups.insert(paths->begin(), paths->end());
    mount_namespaces.insert(place.mount_namespaces.begin(), place.mount_namespaces.end());
    network_namespaces.insert(place.network_namespace.value_or(kHostNetns));
    add_sources(rank.ledger.work);
    add_sources(rank.charges);
  }
}

void Belongings::add_peers_in(const RemoteCounters& remote) {
  const std::set<Pid> daemons = daemons_of(remote, *this);
  // The kernel side keeps each job's peers apart, and not all of them have a flow.
  std::set<std::uint32_t> clients;
  for (const auto& [key, waited] : remote.flows) {
    if (!threads.contains(key.owner) && !daemons.contains(key.owner)) continue;
    peers.insert(key.peer);
    const PeerCounters* peer = find_in(remote.peers, key.peer);
    if (peer && peer->client.value_or(0) != 0) clients.insert(*peer->client);
  }
  for (const auto& [id, peer] : remote.peers) {
    if (clients.contains(peer.client.value_or(0))) peers.insert(id);
  }
  for (const auto& [key, calls] : remote.rpc) {
    if (filesystems.contains(key.filesystem)) peers.insert(key.peer);
  }
}

NodeCounters visible_part(const NodeCounters& node, const Belongings& own) {
  NodeCounters kept;
  // The node's own hardware, and how well the agent works.
  kept.disks = node.disks;
  kept.cpu_busy = node.cpu_busy;
  kept.rdma = node.rdma;
  kept.lost_events = node.lost_events;
  kept.skipped_runs = node.skipped_runs;
  kept.shedding = node.shedding;

  kept.io_owners = node.io_owners;
  kept.io_submitters = node.io_submitters;
  kept.cpu_rivals = node.cpu_rivals;

  const auto governs = [&](const std::string& cgroup) {
    return std::ranges::any_of(own.cgroups,
                               [&](const auto& path) { return is_within(path, cgroup); });
  };
  kept.cpu_quotas = own_entries(node.cpu_quotas, governs);
  kept.memory_groups = own_entries(node.memory_groups, governs);
  std::ranges::copy_if(node.io_limits, std::back_inserter(kept.io_limits),
                       [&](const IoLimit& limit) { return governs(limit.cgroup); });
  kept.file_waits = own_entries(node.file_waits, [&](const FileWaitKey& key) {
    return own.filesystems.contains(key.filesystem);
  });
  kept.shared_memory = own_entries(node.shared_memory, [&](MountNamespace space) {
    return own.mount_namespaces.contains(space);
  });
  kept.thinned = own_entries(node.thinned, [&](Pid pid) { return own.has(pid); });
  kept.remote = visible_remote(node.remote, own);
  kept.gpu = visible_gpus(node.gpu, own);

  std::set<Netns> namespaces = own.network_namespaces;
  namespaces.insert(kHostNetns);
  for (const auto& [id, peer] : kept.remote.peers) namespaces.insert(peer.endpoint.netns);
  kept.packets = visible_packets(node.packets, namespaces);
  kept.bursts =
      own_entries(node.bursts, [&](const BurstKey& key) { return namespaces.contains(key.netns); });
  return kept;
}

Mount visible_part(const Mount& mount, DeviceId filesystem, const Belongings& own) {
  return {.point = point_seen_from(own.mount_namespaces, mount, filesystem),
          .type = mount.type,
          .disk = mount.disk,
          .over_rdma = mount.over_rdma};
}

ProcessFacts visible_part_of_outsider(const ProcessFacts& facts) {
  return {.command = facts.command,
          .cgroups = facts.cgroups,
          .cpus = facts.cpus,
          .user = facts.user,
          .mount_namespace = facts.mount_namespace};
}

}  // namespace whystall
