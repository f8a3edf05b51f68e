#include "frame/node.h"

#include <concepts>

#include "base/maps.h"

namespace whystall {
namespace {

// Each overload pairs up the fields of one type that count, as opposed to those that describe.
template <typename Combine>
void combine(Histogram& a, const Histogram& b, Combine with) {
  with(a, b);
}

template <std::integral Number, typename Combine>
void combine(Number& a, const Number& b, Combine with) {
  with(a, b);
}

template <typename Combine>
void combine(DiskCounters& a, const DiskCounters& b, Combine with) {
  with(a.busy, b.busy);
  for (std::size_t op = 0; op < a.ops.size(); ++op) {
    with(a.ops[op].requests, b.ops[op].requests);
    with(a.ops[op].bytes, b.ops[op].bytes);
    with(a.ops[op].errors, b.ops[op].errors);
    with(a.ops[op].queue, b.ops[op].queue);
    with(a.ops[op].device, b.ops[op].device);
  }
}

template <typename Combine>
void combine(IoUse& a, const IoUse& b, Combine with) {
  with(a.requests, b.requests);
  with(a.bytes, b.bytes);
}

template <typename Combine>
void combine(CpuQuota& a, const CpuQuota& b, Combine with) {
  with(a.periods, b.periods);
  with(a.throttled_periods, b.throttled_periods);
  with(a.throttled, b.throttled);
}

template <typename Combine>
void combine(MemoryGroup& a, const MemoryGroup& b, Combine with) {
  with(a.limit_hits, b.limit_hits);
  with(a.refaulted_bytes, b.refaulted_bytes);
  with(a.thrashed_bytes, b.thrashed_bytes);
}

template <typename Combine>
void combine(CpuRival& a, const CpuRival& b, Combine with) {
  with(a.sightings, b.sightings);
}

template <typename Combine>
void combine(InterfaceCounters& a, const InterfaceCounters& b, Combine with) {
  for (std::size_t stage = 0; stage < a.stages.size(); ++stage)
    with(a.stages[stage], b.stages[stage]);
}

template <typename Combine>
void combine(PeerCounters& a, const PeerCounters& b, Combine with) {
  for (std::size_t kind = 0; kind < kAwaitedKinds; ++kind) with(a.waited[kind], b.waited[kind]);
  with(a.bytes_received, b.bytes_received);
  with(a.bytes_sent, b.bytes_sent);
  with(a.gaps, b.gaps);
  with(a.pauses, b.pauses);
  with(a.lulls, b.lulls);
  with(a.retransmits, b.retransmits);
  for (const auto delay : {&PeerCounters::held_sending, &PeerCounters::held_receiving}) {
    with((a.*delay).total, (b.*delay).total);
    with((a.*delay).packets, (b.*delay).packets);
  }
  with(a.connect, b.connect);
  with(a.round_trip, b.round_trip);
  with(a.first_byte, b.first_byte);
  with(a.silence, b.silence);
}

template <typename Combine>
void combine(ProbeCounters& a, const ProbeCounters& b, Combine with) {
  with(a.sent, b.sent);
  with(a.answers, b.answers);
  with(a.jitter, b.jitter);
}

template <typename Combine>
void combine(RpcCounters& a, const RpcCounters& b, Combine with) {
  with(a.backlog, b.backlog);
  with(a.round_trip, b.round_trip);
  with(a.total, b.total);
}

template <typename Combine>
void combine(GpuCounters& a, const GpuCounters& b, Combine with) {
  with(a.sampled, b.sampled);
  with(a.busy, b.busy);
  with(a.pcie_bytes, b.pcie_bytes);
  with(a.pcie_errors, b.pcie_errors);
  with(a.throttled, b.throttled);
}

template <typename Combine>
void combine(RdmaPort& a, const RdmaPort& b, Combine with) {
  with(a.clock, b.clock);
  with(a.bytes, b.bytes);
  with(a.events, b.events);
  for (std::size_t kind = 0; kind < kTroubleKinds; ++kind)
    with(a.slowdowns[kind], b.slowdowns[kind]);
}

// Calls visit(a's, b's) for each table that our own programs fill.
template <typename Visit>
void for_own_tables(NodeCounters& a, const NodeCounters& b, Visit visit) {
  visit(a.disks, b.disks);
  visit(a.io_owners, b.io_owners);
  visit(a.io_submitters, b.io_submitters);
  visit(a.file_waits, b.file_waits);
  visit(a.packets.interfaces, b.packets.interfaces);
  visit(a.packets.drops, b.packets.drops);
  visit(a.packets.retransmits, b.packets.retransmits);
  visit(a.remote.peers, b.remote.peers);
  visit(a.remote.flows, b.remote.flows);
  visit(a.remote.probes, b.remote.probes);
  visit(a.remote.rpc, b.remote.rpc);
  visit(a.remote.fuse, b.remote.fuse);
  visit(a.gpu.calls, b.gpu.calls);
}

struct Subtract {
  void operator()(Peak&, Peak) const {}
  void operator()(Slowdown&, const Slowdown&) const {}
  void operator()(Counts& later, const Counts& earlier) const { later.subtract(earlier); }
  void operator()(Histogram& later, const Histogram& earlier) const {
    later = later.since(earlier);
  }
  template <typename Number>
  void operator()(Number& later, Number earlier) const {
    later = later >= earlier ? later - earlier : 0;
  }
};

// Our own maps start at zero. The kernel's counters have a past that is not ours to count.
enum class NewEntry { starts_at_zero, has_a_past };

template <typename Map>
void subtract_entries(Map& later, const Map& earlier, NewEntry new_entry) {
  for (auto& [key, value] : later) {
    if (const auto* before = find_in(earlier, key)) {
      combine(value, *before, Subtract{});
    } else if (new_entry == NewEntry::has_a_past) {
      combine(value, typename Map::mapped_type(value), Subtract{});
    }
  }
}

template <typename Map>
void append_entries(Map& total, const Map& later) {
  typename Map::mapped_type sum{};  // each entry leaves its memory to the next
  for (const auto& [key, value] : later) {
    const auto [entry, is_new] = total.try_emplace(key, value);
    if (is_new) continue;
    sum = value;
    combine(sum, entry->second, [](auto& a, const auto& b) { a += b; });
    std::swap(sum, entry->second);
  }
}

}  // namespace

NodeCounters change_between(const NodeCounters& earlier, const NodeCounters& later) {
  NodeCounters change = later;
  for_own_tables(change, earlier, [](auto& now, const auto& before) {
    subtract_entries(now, before, NewEntry::starts_at_zero);
  });
  subtract_entries(change.cpu_quotas, earlier.cpu_quotas, NewEntry::has_a_past);
  subtract_entries(change.memory_groups, earlier.memory_groups, NewEntry::has_a_past);
  subtract_entries(change.cpu_busy, earlier.cpu_busy, NewEntry::has_a_past);
  subtract_entries(change.gpu.devices, earlier.gpu.devices, NewEntry::has_a_past);
  subtract_entries(change.rdma, earlier.rdma, NewEntry::has_a_past);
  Subtract{}(change.lost_events, earlier.lost_events);

  const auto idle = [](const auto& entry) { return entry.second.requests == 0; };
  std::erase_if(change.io_owners, idle);
  std::erase_if(change.io_submitters, idle);
  return change;
}

void append(NodeCounters& total, const NodeCounters& later) {
  for_own_tables(total, later, [](auto& sum, const auto& more) { append_entries(sum, more); });
  for (const auto& [filesystem, pid] : later.remote.fuse_daemons)
    total.remote.fuse_daemons[filesystem] = pid;
  append_entries(total.cpu_quotas, later.cpu_quotas);
  append_entries(total.memory_groups, later.memory_groups);
  append_entries(total.cpu_busy, later.cpu_busy);
  append_entries(total.cpu_rivals, later.cpu_rivals);
  append_entries(total.gpu.devices, later.gpu.devices);
  for (const auto& [pid, probes] : later.gpu.probes) total.gpu.probes[pid] = probes;
  append_entries(total.rdma, later.rdma);
  for (const auto& [key, bursts] : later.bursts) add_bursts(total.bursts, key, bursts);
  if (!later.io_limits.empty()) total.io_limits = later.io_limits;
  total.lost_events += later.lost_events;
}

std::string_view file_op_name(WaitKind kind) {
  switch (kind) {
    case WaitKind::read:
      return "read";
    case WaitKind::fault:
      return "page_fault";
    case WaitKind::write:
      return "write";
    case WaitKind::sync:
      return "sync";
    default:
      return "metadata";
  }
}

}  // namespace whystall
