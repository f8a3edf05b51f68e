#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "base/fields.h"
#include "base/time.h"

struct ws_histogram;

namespace whystall {

// A latency histogram with the buckets of whystall/histogram.h. Only buckets in use are stored.
struct Histogram {
  std::vector<std::pair<std::uint16_t, std::uint64_t>> buckets;  // index and count, ascending
  Nanos sum = 0;

  static Histogram from_kernel(const ws_histogram& raw);
  static double upper_edge(std::size_t bucket);  // seconds; infinite for the last

  void observe(Nanos value, std::uint64_t times = 1);
  Histogram& operator+=(const Histogram& other);
  Histogram since(const Histogram& earlier) const;

  std::uint64_t count() const;
  std::uint64_t count_up_to(double edge_seconds) const;
  double mean() const;              // seconds; 0 when empty
  double quantile(double q) const;  // seconds; 0 when empty

  bool operator==(const Histogram&) const = default;
};
FIELDS(Histogram, 2, Stored<&T::buckets>, Stored<&T::sum>)

}  // namespace whystall
