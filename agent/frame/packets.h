// What is counted about the packets that cross this host.
#pragma once

#include <array>
#include <compare>
#include <map>
#include <string>
#include <string_view>

#include "base/fields.h"
#include "frame/histogram.h"
#include "frame/ids.h"

namespace whystall {

// In the order of ws_stage.
inline constexpr std::array<std::string_view, 6> kStageNames{"send",    "qdisc",    "driver",
                                                             "arrival", "protocol", "socket"};
inline constexpr std::size_t kQdiscStage = 1;

struct InterfaceKey {
  Netns netns = kHostNetns;
  std::uint32_t index = 0;

  auto operator<=>(const InterfaceKey&) const = default;
};
FIELDS(InterfaceKey, 2, Stored<&T::netns>, Stored<&T::index>)

struct InterfaceCounters {
  std::string name;
  bool is_hardware = false;
  std::array<Histogram, kStageNames.size()> stages;
};
FIELDS(InterfaceCounters, 3, Label<&T::name>, Label<&T::is_hardware>, Counter<&T::stages>)

struct DropKey {
  Netns netns = kHostNetns;
  std::string interface;  // empty if not known
  std::string reason;

  auto operator<=>(const DropKey&) const = default;
};
FIELDS(DropKey, 3, Stored<&T::netns>, Stored<&T::interface>, Stored<&T::reason>)

struct PacketCounters {
  std::map<InterfaceKey, InterfaceCounters> interfaces;
  std::map<DropKey, std::uint64_t> drops;
  std::map<Netns, std::uint64_t> retransmits;  // TCP segments
};
FIELDS(PacketCounters, 3, TableFromZero<&T::interfaces>, TableFromZero<&T::drops>,
       TableFromZero<&T::retransmits>)

}  // namespace whystall
