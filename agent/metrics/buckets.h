#pragma once

#include <array>

#include "frame/histogram.h"

namespace whystall {

// The upper edges of exported histograms, in seconds. They double from 7.6 us to 64 s, which spans
// a fast disk's read and a hung server. Each is a power of two, so that no bucket of a Histogram
// straddles one and the counts are exact.
inline constexpr auto kExportedEdges = [] {
  std::array<double, 24> edges{1.0 / (1 << 17)};
  for (std::size_t i = 1; i < edges.size(); ++i) edges[i] = 2 * edges[i - 1];
  return edges;
}();

// The count in each of those buckets, not cumulative. The last is of the values above all edges.
inline auto exported_counts(const Histogram& histogram) {
  std::array<std::uint64_t, kExportedEdges.size() + 1> counts{};
  std::size_t exported = 0;
  for (const auto& [index, count] : histogram.buckets) {
    const double edge = Histogram::upper_edge(index);
    while (exported < kExportedEdges.size() && edge > kExportedEdges[exported]) ++exported;
    counts[exported] += count;
  }
  return counts;
}

}  // namespace whystall
