#include "collect/gpu/activity.h"

#include <algorithm>

namespace whystall {
namespace {

// NVML measures over periods of a sixth of a second to a second.
constexpr Nanos kShortestPeriod = 100 * kMillisecond;
constexpr Nanos kLongestPeriod = 1200 * kMillisecond;
// Several ticks, so that a late one misses nothing.
constexpr Nanos kKeepActivity = 5 * kSecond;
// The driver keeps about a hundred samples. One that seems older than this is on another clock.
constexpr Nanos kOldestInBuffer = 120 * kSecond;
// The period is the lower quartile of the last few spacings, since gaps in the buffer lengthen some
// of them and jitter shortens a few.
constexpr std::size_t kSpacingsKept = 12;
constexpr std::size_t kQuartiles = 4;
// A sample follows on from the last if it ends within this many periods, which allows for jitter.
constexpr Nanos kPeriodsWithoutGap = 2;
constexpr Nanos kLongestDrySpell = kPeriodsWithoutGap * kLongestPeriod;

Nanos stamp_of(const NvmlSample& sample) {
  constexpr std::uint64_t kLatest = std::uint64_t{1} << 52;  // so that nanoseconds do not overflow
  return static_cast<Nanos>(std::min(sample.microseconds, kLatest)) * kMicrosecond;
}

// How long ago the newest sample was taken, by whichever clock makes sense of it.
Nanos age_of(const NvmlSample& newest, const ActivityLog::Clocks& now) {
  for (const Nanos clock : {now.wall, now.monotonic, now.boot}) {
    const Nanos age = clock - stamp_of(newest);
    if (age > -kShortestPeriod && age < kOldestInBuffer) return std::max<Nanos>(age, 0);
  }
  return 0;
}

}  // namespace

void ActivityLog::cover(Nanos start, Nanos end, double busy, std::optional<bool> lags) {
  start = std::max(start, covered_until_);
  if (end <= start) return;
  recent_.push_back({start, end, busy, lags});
  covered_until_ = end;
}

void ActivityLog::learn_period(std::span<const NvmlSample> samples) {
  for (const NvmlSample& sample : samples) {
    const Nanos apart =
        stamp_of(sample) - stamp_of({std::exchange(last_stamp_, sample.microseconds)});
    spacings_.push_back(std::clamp(apart, kShortestPeriod, kSecond));
    if (spacings_.size() > kSpacingsKept) spacings_.erase(spacings_.begin());
  }
  std::vector<Nanos> sorted = spacings_;
  std::ranges::sort(sorted);
  period_ = sorted[sorted.size() / kQuartiles];
}

void ActivityLog::add_samples(std::span<const NvmlSample> samples, const Clocks& now) {
  const Nanos offset = now.monotonic - age_of(samples.back(), now) - stamp_of(samples.back());
  learn_period(samples);
  for (const NvmlSample& sample : samples) {
    const Nanos end = stamp_of(sample) + offset;
    if (end - covered_until_ <= kPeriodsWithoutGap * period_) {
      cover(covered_until_, end, sample.busy);
      continue;
    }
    // A short gap means an idle GPU, for which the driver keeps no samples. A longer one means that
    // we did not read in time, and stays unknown.
    if (end - covered_until_ <= kLongestDrySpell) cover(covered_until_, end - period_, 0);
    cover(end - period_, end, sample.busy);
  }
  buffer_used_at_ = stamp_of(samples.back()) + offset;
}

void ActivityLog::add(std::span<const NvmlSample> samples, const Clocks& now,
                      const std::function<std::optional<double>()>& busy_now) {
  if (!samples.empty()) add_samples(samples, now);
  if (now.monotonic - buffer_used_at_ > kLongestPeriod) {
    if (const auto busy = busy_now()) {
      const bool follows_on = now.monotonic - covered_until_ <= kLongestDrySpell;
      // A buffer that has only run dry misses nothing.
      cover(follows_on ? covered_until_ : now.monotonic - kShortestPeriod, now.monotonic, *busy,
            *busy > 0);
    }
    // After the wall clock has stepped back, every new sample would seem old.
    if (now.monotonic - buffer_used_at_ > kOldestInBuffer) last_stamp_ = 0;
  }
  std::erase_if(recent_,
                [&](const BusySample& old) { return old.end < now.monotonic - kKeepActivity; });
}

}  // namespace whystall
