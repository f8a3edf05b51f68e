#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "base/fields.h"
#include "base/shared_map.h"

namespace whystall {

struct Count {
  std::uint64_t total = 0;  // the device's reading, corrected for wraps and resets
  std::uint64_t rise = 0;   // over a period
};
FIELDS(Count, 2, Gauge<&T::total>, PerTick<&T::rise>)

// A device's counters, by name. One that could not be read is absent.
struct Counts {
  SharedMap<std::map<std::string, Count, std::less<>>> named;

  bool has(std::string_view name) const { return named.contains(name); }
  std::uint64_t rise_of(std::string_view name) const {
    const auto found = named.find(name);
    return found == named.end() ? 0 : found->second.rise;
  }

  // Sets each rise. A counter that the earlier reading lacks has a rise of 0.
  void subtract(const Counts& earlier);
  void add(const Counts& later);
};
FIELDS(Counts, 1, PerTick<&T::named>)

// The names of byte counts.
inline constexpr std::array<std::string_view, 2> kDirections{"transmit", "receive"};

}  // namespace whystall
