// What the agent has left out to keep under its ceiling of CPU time.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/fields.h"
#include "base/time.h"

namespace whystall {

// The groups of hooks that can rest for a tick, in the order in which they are made to. See
// ws_expense in whystall/meter.h, which has the same order.
enum class Detail : std::uint8_t { stages, bursts, disks, connections, scheduler };
inline constexpr std::array kDetails{Detail::stages, Detail::bursts, Detail::disks,
                                     Detail::connections, Detail::scheduler};

constexpr std::string_view name_of(Detail detail) {
  constexpr std::array<std::string_view, kDetails.size()> kNames{"stages", "bursts", "disks",
                                                                 "connections", "scheduler"};
  return kNames[static_cast<std::size_t>(detail)];
}

template <typename Value>
struct ByDetail {
  std::array<Value, kDetails.size()> values{};

  Value& operator[](Detail detail) { return values[static_cast<std::size_t>(detail)]; }
  const Value& operator[](Detail detail) const { return values[static_cast<std::size_t>(detail)]; }
  bool operator==(const ByDetail&) const = default;
};
FIELDS(ByDetail<Nanos>, 1, PerTick<&T::values>)

inline constexpr Nanos kLongestTick = 4 * kSecond;

struct Shedding {
  double ceiling = 0;  // in cores
  ByDetail<Nanos> rested;
  Nanos tick = kSecond;              // as planned
  bool is_over = false;              // with all shed that can be
  std::optional<double> of_one_cpu;  // the limit there, if it is nearer than the ceiling
};
FIELDS(Shedding, 4, Gauge<&T::ceiling>, PerTick<&T::rested>, Highest<&T::tick>,
       Highest<&T::is_over>, Gauge<&T::of_one_cpu>)

}  // namespace whystall
