// Groups a histogram's many buckets into the few rows or bars of a chart.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/units.h"
#include "frame/histogram.h"
#include "whystall/histogram.h"

namespace whystall {

class Bands {
 public:
  // At most `most` bands, over the buckets that `all` uses. It must not be empty.
  Bands(const Histogram& all, std::size_t most)
      : first_(all.buckets.front().first),
        used_(all.buckets.back().first - first_ + 1),
        step_((used_ + most - 1) / most) {}

  std::size_t size() const { return (used_ + step_ - 1) / step_; }

  std::vector<std::uint64_t> counts(const Histogram& histogram) const {
    std::vector<std::uint64_t> counts(size());
    for (const auto& [bucket, count] : histogram.buckets)
      counts.at((bucket - first_) / step_) += count;
    return counts;
  }

  std::string upper_edge(std::size_t band) const {
    const std::size_t last = first_ + (band + 1) * step_ - 1;
    return last + 1 < WS_HISTOGRAM_BUCKETS ? format_seconds(Histogram::upper_edge(last)) : "longer";
  }

 private:
  std::size_t first_;
  std::size_t used_;
  std::size_t step_;
};

// The entries whose key matches, with the largest total wait first.
template <typename Map, typename Match>
auto by_time_waited(const Map& latencies, Match match) {
  std::vector<const typename Map::value_type*> entries;
  for (const auto& entry : latencies) {
    if (match(entry.first)) entries.push_back(&entry);
  }
  std::ranges::stable_sort(entries, std::greater{}, [](auto* entry) { return entry->second.sum; });
  return entries;
}

}  // namespace whystall
