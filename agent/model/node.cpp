#include "model/node.h"

#include "base/maps.h"

namespace whystall {
namespace {

// Each overload pairs up the fields of one type that count, as opposed to those that describe.
template <typename Combine>
void combine(Histogram& a, const Histogram& b, Combine with) {
  with(a, b);
}

template <typename Combine>
void combine(Nanos& a, const Nanos& b, Combine with) {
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

struct Subtract {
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
  for (auto [key, value] : later) {
    if (const auto* before = find_in(total, key)) {
      combine(value, *before, [](auto& a, const auto& b) { a += b; });
    }
    total[key] = std::move(value);
  }
}

}  // namespace

NodeCounters change_between(const NodeCounters& earlier, const NodeCounters& later) {
  NodeCounters change = later;
  subtract_entries(change.disks, earlier.disks, NewEntry::starts_at_zero);
  subtract_entries(change.io_owners, earlier.io_owners, NewEntry::starts_at_zero);
  subtract_entries(change.io_submitters, earlier.io_submitters, NewEntry::starts_at_zero);
  subtract_entries(change.file_waits, earlier.file_waits, NewEntry::starts_at_zero);
  subtract_entries(change.cpu_quotas, earlier.cpu_quotas, NewEntry::has_a_past);
  subtract_entries(change.memory_groups, earlier.memory_groups, NewEntry::has_a_past);
  subtract_entries(change.cpu_busy, earlier.cpu_busy, NewEntry::has_a_past);
  Subtract{}(change.lost_events, earlier.lost_events);

  const auto idle = [](const auto& entry) { return entry.second.requests == 0; };
  std::erase_if(change.io_owners, idle);
  std::erase_if(change.io_submitters, idle);
  return change;
}

void append(NodeCounters& total, const NodeCounters& later) {
  append_entries(total.disks, later.disks);
  append_entries(total.io_owners, later.io_owners);
  append_entries(total.io_submitters, later.io_submitters);
  append_entries(total.file_waits, later.file_waits);
  append_entries(total.cpu_quotas, later.cpu_quotas);
  append_entries(total.memory_groups, later.memory_groups);
  append_entries(total.cpu_busy, later.cpu_busy);
  append_entries(total.cpu_rivals, later.cpu_rivals);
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
