#include "collect/net/packet_reader.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>

#include "base/maps.h"
#include "base/numbers.h"
#include "collect/bpf/maps.h"
#include "whystall/packets.h"

#include "whystall/series.h"  // for the skeleton

#include "base/text.h"
#include "net.skel.h"

namespace whystall {
namespace {

static_assert(kStageNames.size() == WS_STAGE_COUNT && kQdiscStage == WS_STAGE_QDISC);

// The packet rate is not estimated from a shorter time, which has too few draws.
constexpr Nanos kShortestRateWindow = 50 * kMillisecond;

// Subsystems have enums of their own, with their number in the upper half.
constexpr std::uint32_t kFirstSubsystemReason = 1 << 16;

std::map<std::uint32_t, std::string> drop_reasons_of(const KernelTypes& kernel) {
  constexpr std::string_view kPrefix = "SKB_DROP_REASON_";
  std::map<std::uint32_t, std::string> names{{WS_DROPPED_BY_QUEUE, "qdisc_drop"}};
  for (auto [name, value] : kernel.enumerators_in("_drop_reason")) {
    const bool is_core = name.starts_with(kPrefix);
    if (name.starts_with("__") || (!is_core && value < kFirstSubsystemReason)) continue;
    if (is_core) name.erase(0, kPrefix.size());
    names.emplace(value, lower_case(name));
  }
  return names;
}

}  // namespace

PacketReader::PacketReader(net_bpf& bpf, const NetworkNamespaces& namespaces,
                           const KernelTypes& kernel)
    : bpf_(bpf), namespaces_(namespaces), drop_reasons_(drop_reasons_of(kernel)) {
  // When a map is full the programs count under the key of all zeros, so that must always exist.
  add_zeroed_entry(bpf.maps.interfaces, ws_interface_key{});
  add_zeroed_entry(bpf.maps.drops, ws_drop_key{});
  add_zeroed_entry(bpf.maps.retransmits, __u32{});
}

Result<> PacketReader::read(Nanos now, PacketCounters& into) {
  adjust_sampling(now);
  return read_interfaces(now, into).and_then([&] { return read_drops(now, into); }).and_then([&] {
    return read_retransmits(now, into);
  });
}

void PacketReader::adjust_sampling(Nanos now) {
  if (bpf_.bss->stage_weight == 0)
    adjusted_at_ = now;  // nothing was drawn, so the rate is not known
  if (now - adjusted_at_ < kShortestRateWindow) return;
  const std::uint64_t packets = bpf_.bss->estimated_packets;
  const double rate = ratio(packets - std::exchange(packets_before_, packets),
                            to_seconds(now - std::exchange(adjusted_at_, now)));
  const double one_in =
      std::clamp(std::ceil(ratio(rate, int{WS_DRAWS_PER_SECOND})), 1.0, int{WS_WIDEST_MASK} + 1.0);
  bpf_.bss->draws_at_this_mask = 0;
  bpf_.bss->sample_mask = std::bit_ceil(static_cast<std::uint32_t>(one_in)) - 1;
}

Result<> PacketReader::read_interfaces(Nanos now, PacketCounters& into) {
  std::uint64_t virtual_interfaces = 0;
  return prune_map<ws_interface_key, ws_interface>(
             bpf_.maps.interfaces,
             [&](const ws_interface_key& raw_key, const ws_interface& raw) {
               const bool is_rest = raw_key.netns == 0;
               const InterfaceKey key{is_rest ? kOtherNetns : namespaces_.from_inode(raw_key.netns),
                                      raw_key.index};
               InterfaceCounters interface {
                 is_rest ? "other" : name_in(raw.name.text), !is_rest && raw.name.is_virtual == 0,
                 {}
               };
               std::uint64_t packets = 0;
               for (std::size_t stage = 0; stage < kStageNames.size(); ++stage) {
                 interface.stages[stage] = Histogram::from_kernel(raw.stages[stage]);
                 packets += interface.stages[stage].count();
               }
               if (!is_rest && idle_interfaces_.has_expired(key, packets, now)) return false;
               virtual_interfaces += raw.name.is_virtual;
               into.interfaces[key] = std::move(interface);
               return true;
             })
      .map([&] { bpf_.bss->virtual_interfaces = virtual_interfaces; });
}

Result<> PacketReader::read_drops(Nanos now, PacketCounters& into) {
  return prune_map<ws_drop_key, __u64>(bpf_.maps.drops, [&](const ws_drop_key& raw, __u64 count) {
    const std::string interface = name_in(raw.interface);
    const bool is_rest = raw.netns == 0 && raw.reason == 0 && interface.empty();
    if (!is_rest && idle_drops_.has_expired({raw.netns, raw.reason, interface}, count, now)) {
      return false;
    }
    const std::string* known = find_in(drop_reasons_, raw.reason);
    const std::string reason = raw.reason == 0 ? "unknown"
                               : known         ? *known
                                               : std::to_string(raw.reason);
    into.drops[{raw.netns == 0 ? kOtherNetns : namespaces_.from_inode(raw.netns), interface,
                reason}] += count;
    return true;
  });
}

Result<> PacketReader::read_retransmits(Nanos now, PacketCounters& into) {
  return prune_map<__u32, __u64>(bpf_.maps.retransmits, [&](__u32 netns, __u64 count) {
    if (netns != 0 && idle_retransmits_.has_expired(netns, count, now)) return false;
    into.retransmits[netns == 0 ? kOtherNetns : namespaces_.from_inode(netns)] = count;
    return true;
  });
}

}  // namespace whystall
