#include "collect/net/traffic_reader.h"

#include <algorithm>
#include <array>
#include <limits>

namespace whystall {
namespace {

// Rates are in bytes a second. A burst takes 100 Mbit/s, for 2.5 ms or 1 MiB, so that a few packets
// on a quiet interface are none. Only traffic of 1 Gbit/s is taken to be steady enough to dip.
constexpr RateWatch::Rules kByteRules{
    .floor = 12.5e6, .shortest = 5 * kMillisecond / 2, .enough = 1 << 20, .dip_floor = 125e6};
// Drops and retransmits are a burst by their number alone. The floor is one in a slot.
constexpr RateWatch::Rules kMishapRules{
    .floor = 1000, .shortest = std::numeric_limits<Nanos>::max(), .enough = 10};

// In the order of ws_interface_series and kInterfaceSignals.
constexpr std::array<RateWatch::Rules, WS_SERIES_VALUES> kSignalRules{kByteRules, kByteRules,
                                                                      kMishapRules, kMishapRules};

}  // namespace

std::vector<RateWatch> TrafficReader::watches_for(const SeriesReader::Stretch& stretch) const {
  const Netns netns = namespaces_.from_inode(static_cast<std::uint32_t>(stretch.owner >> 32));
  std::vector<RateWatch> watches;
  watches.reserve(kSignalRules.size());
  for (std::size_t i = 0; i < kSignalRules.size(); ++i) {
    watches.emplace_back(BurstKey{stretch.name, netns, std::string(kInterfaceSignals[i])},
                         kSignalRules[i], stretch.watched_before);
  }
  return watches;
}

void TrafficReader::count_bytes(bool is_counting) {
  if (!is_counting) bytes_counted_since_.reset();
  if (is_counting && !bytes_counted_since_) bytes_counted_since_ = monotonic_now();
}

Result<> TrafficReader::read(BurstTable& found) {
  auto before = std::exchange(watches_, {});
  auto outcome = series_.read([&](const SeriesReader::Stretch& stretch) {
    const std::pair id(stretch.owner, stretch.name);
    auto kept = before.extract(id);
    auto& watches = watches_[id] = kept ? std::move(kept.mapped()) : watches_for(stretch);
    for (std::size_t i = 0; i < watches.size(); ++i) {
      const auto is_empty = [i](const ws_series_slot& slot) { return slot.values[i] == 0; };
      if (watches[i].is_at_rest() && std::ranges::all_of(stretch.slots, is_empty)) continue;
      const Nanos since = i <= WS_RECEIVED_BYTES ? bytes_counted_since_.value_or(kAllTime.end) : 0;
      Nanos time = stretch.start;
      for (const ws_series_slot& slot : stretch.slots) {
        if (time >= since) watches[i].add(slot.values[i], kMillisecond, found);
        time += kMillisecond;
      }
    }
  });
  if (watches_.empty()) watches_ = std::move(before);  // no slot may have ended yet
  return outcome;
}

}  // namespace whystall
