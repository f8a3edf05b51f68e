#include "frame/histogram.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/numbers.h"
#include "whystall/histogram.h"

namespace whystall {
namespace {

template <typename Buckets>
auto position_of(Buckets& buckets, std::uint16_t index) {
  return std::lower_bound(buckets.begin(), buckets.end(), index,
                          [](const auto& bucket, std::uint16_t i) { return bucket.first < i; });
}

void add_to_bucket(Histogram& histogram, std::uint16_t index, std::uint64_t count) {
  auto at = position_of(histogram.buckets, index);
  if (at == histogram.buckets.end() || at->first != index) {
    at = histogram.buckets.insert(at, {index, 0});
  }
  at->second += count;
}

}  // namespace

Histogram Histogram::from_kernel(const ws_histogram& raw) {
  Histogram result;
  result.sum = static_cast<Nanos>(raw.sum_ns);
  for (std::size_t i = 0; i < WS_HISTOGRAM_BUCKETS; ++i) {
    if (raw.counts[i] > 0) result.buckets.emplace_back(i, raw.counts[i]);
  }
  return result;
}

double Histogram::upper_edge(std::size_t bucket) {
  if (bucket >= WS_HISTOGRAM_BUCKETS - 1) return std::numeric_limits<double>::infinity();
  const auto octave = static_cast<int>(bucket / WS_HISTOGRAM_STEPS);
  const double step = ratio(bucket % WS_HISTOGRAM_STEPS, int{WS_HISTOGRAM_STEPS});
  return std::ldexp(1 + step, WS_HISTOGRAM_MIN_EXPONENT + octave);
}

void Histogram::observe(Nanos value, std::uint64_t times) {
  if (times == 0 || value < 0) return;
  add_to_bucket(*this, static_cast<std::uint16_t>(ws_histogram_bucket(static_cast<__u64>(value))),
                times);
  sum += value * static_cast<Nanos>(times);
}

Histogram& Histogram::operator+=(const Histogram& other) {
  for (const auto& [index, added] : other.buckets) add_to_bucket(*this, index, added);
  sum += other.sum;
  return *this;
}

Histogram Histogram::since(const Histogram& earlier) const {
  if (count() < earlier.count()) return *this;  // it started again
  Histogram result;
  result.sum = std::max<Nanos>(sum - earlier.sum, 0);
  for (const auto& [index, now] : buckets) {
    const auto at = position_of(earlier.buckets, index);
    const std::uint64_t before = at != earlier.buckets.end() && at->first == index ? at->second : 0;
    if (now > before) result.buckets.emplace_back(index, now - before);
  }
  return result;
}

std::uint64_t Histogram::count() const {
  std::uint64_t total = 0;
  for (const auto& bucket : buckets) total += bucket.second;
  return total;
}

std::uint64_t Histogram::count_up_to(double edge_seconds) const {
  std::uint64_t total = 0;
  for (const auto& [index, inside] : buckets) {
    if (upper_edge(index) > edge_seconds) break;
    total += inside;
  }
  return total;
}

double Histogram::mean() const { return ratio(to_seconds(sum), count()); }

double Histogram::quantile(double q) const {
  double rank = q * static_cast<double>(count());
  for (const auto& [index, inside] : buckets) {
    if (rank <= static_cast<double>(inside)) {
      const double lower = index == 0 ? 0 : upper_edge(index - 1U);
      const double upper = upper_edge(index);
      return std::isinf(upper) ? lower : lower + (upper - lower) * ratio(rank, inside);
    }
    rank -= static_cast<double>(inside);
  }
  return 0;
}

}  // namespace whystall
