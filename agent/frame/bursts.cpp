#include "frame/bursts.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/numbers.h"
#include "frame/arithmetic.h"

namespace whystall {
namespace {

// The usual level is a moving mean over this long.
constexpr Nanos kLevelMemory = 2 * kSecond;
// A level learned from less than this is too rough to compare with.
constexpr Nanos kWarmUp = 100 * kMillisecond;

// A burst is a multiple of the usual level, and is also well above its usual swings, so that
// traffic that is always sent in lumps makes none.
constexpr double kBurstTimesUsual = 5;
constexpr double kBurstDeviations = 6;
// Likewise, a dip is under a part of the usual level, and below its usual swings.
constexpr double kDipPartOfUsual = 0.5;
constexpr double kDipDeviations = 3;

// Anything longer is a new level, which averages show well enough.
constexpr Nanos kLongestBurst = 200 * kMillisecond;
constexpr Nanos kLongestDip = kSecond;

// A gap this short does not split one burst into two.
constexpr Nanos kPauseWithinBurst = 2 * kMillisecond;
// The start of steady traffic looks like a burst. So a burst counts only if the rate over this long
// after it is at most this part of its own.
constexpr Nanos kCalmAfterBurst = 100 * kMillisecond;
constexpr double kCalmPartOfBurst = 0.5;
// Only steady traffic can dip. The end of a short transfer is not a dip.
constexpr Nanos kSteadyBeforeDip = 300 * kMillisecond;

// A latency under two samples of the series is no spike, however fast the device usually is.
constexpr Nanos kLowestSpike = 2 * kMillisecond;
// A millisecond with completions counts as this long in the level, since a disk may have few.
constexpr Nanos kLatencyWeight = 4 * kMillisecond;
// A spike stays open for this many times its peak latency, as more slow requests may be in flight.
constexpr Nanos kPeaksToEndSpike = 2;

}  // namespace

void add_bursts(BurstTable& table, const BurstKey& key, const Bursts& later) {
  Bursts& sum = table.try_emplace(key, Bursts{.peak = later.peak}).first->second;
  const double peak = key.is_dip ? std::min(sum.peak, later.peak) : std::max(sum.peak, later.peak);
  fields::add(sum, later);
  sum.peak = peak;
}

void add_burst_table(BurstTable& total, const BurstTable& later) {
  for (const auto& [key, bursts] : later) add_bursts(total, key, bursts);
}

void UsualLevel::learn(double value, Nanos weight) {
  known_for = std::min(known_for + weight, kLevelMemory);
  const double step = share(weight, known_for);
  mean += step * (value - mean);
  deviation += step * (std::abs(value - mean) - deviation);
}

double UsualLevel::burst_threshold() const {
  return std::max(kBurstTimesUsual * mean, mean + kBurstDeviations * deviation);
}

void RateWatch::Run::add(double more, Nanos longer) {
  const double latest = more / to_seconds(longer);
  if (length == 0) first = {more, longer};
  peak = length == 0 ? latest : is_dip ? std::min(peak, latest) : std::max(peak, latest);
  last = {more, longer};
  amount += std::exchange(amount_since, 0) + more;
  length += std::exchange(length_since, 0) + longer;
}

// A burst fills only a part of its first and last samples.
Nanos RateWatch::Run::exact_length() const {
  const Nanos inner = length - first.second - last.second;
  if (is_dip || inner <= 0) return length;
  const double per_nanosecond = ratio(amount - first.first - last.first, inner);
  const auto filled = [&](const std::pair<double, Nanos>& edge) {
    return std::min(edge.second, static_cast<Nanos>(ratio(edge.first, per_nanosecond)));
  };
  return inner + filled(first) + filled(last);
}

void RateWatch::add(double amount, Nanos length, BurstTable& found) {
  if (length <= 0) return;
  const double rate = amount / to_seconds(length);
  follow_ended(amount, length, found);
  if (!run_) begin_run(rate);
  level_.learn(rate, length);
  if (run_) follow_run(amount, length, found);
}

bool RateWatch::is_at_rest() const {
  return !run_ && ended_.empty() && level_.known_for >= kWarmUp &&
         level_.burst_threshold() < rules_.floor;
}

void RateWatch::begin_run(double rate) {
  if (level_.known_for < kWarmUp) return;
  const double high = std::max(level_.burst_threshold(), rules_.floor);
  const double low =
      std::min(kDipPartOfUsual * level_.mean, level_.mean - kDipDeviations * level_.deviation);
  const bool can_dip = rules_.dip_floor > 0 && level_.mean >= rules_.dip_floor &&
                       level_.known_for >= kSteadyBeforeDip;
  if (rate >= high) {
    run_ = Run{.threshold = high, .usual = level_.mean};
  } else if (can_dip && rate < low) {
    run_ = Run{.is_dip = true, .threshold = low, .usual = level_.mean};
  }
}

void RateWatch::follow_run(double amount, Nanos length, BurstTable& found) {
  Run& run = *run_;
  if ((amount / to_seconds(length) < run.threshold) == run.is_dip) {
    run.add(amount, length);
    if (run.length <= (run.is_dip ? kLongestDip : kLongestBurst)) return;
    level_ = {.mean = run.rate()};
  } else if (run.is_dip) {
    if (run.length >= rules_.shortest) report(run, found);
  } else {
    run.amount_since += amount;
    run.length_since += length;
    if (run.length_since <= kPauseWithinBurst) return;
    if (run.exact_length() >= rules_.shortest || run.amount >= rules_.enough) ended_.push_back(run);
  }
  run_.reset();
}

void RateWatch::follow_ended(double amount, Nanos length, BurstTable& found) {
  if (ended_.empty()) return;
  for (Run& run : ended_) {
    run.amount_since += amount;
    run.length_since += length;
    const bool has_calmed =
        run.amount_since / to_seconds(run.length_since) <= kCalmPartOfBurst * run.rate();
    if (run.length_since >= kCalmAfterBurst && has_calmed) report(run, found);
  }
  std::erase_if(ended_, [](const Run& run) { return run.length_since >= kCalmAfterBurst; });
}

void RateWatch::report(const Run& run, BurstTable& found) const {
  BurstKey key = key_;
  key.is_dip = run.is_dip;
  add_bursts(found, key, {1, run.exact_length(), run.exact_length(), run.peak, run.usual});
}

void LatencyWatch::add(Nanos time, Nanos latency, BurstTable& found) {
  advance_to(time, found);
  const UsualLevel before = spike_ ? spike_->before : level_;
  level_.learn(to_seconds(latency), kLatencyWeight);
  if (before.known_for < kWarmUp || latency < kLowestSpike ||
      to_seconds(latency) < before.burst_threshold()) {
    return;
  }
  // A spike starts when its slow requests were issued, not when they completed.
  if (!spike_) spike_ = {time - latency, time, latency, before};
  spike_->start = std::min(spike_->start, time - latency);
  spike_->end = time;
  spike_->peak = std::max(spike_->peak, latency);
  if (spike_->end - spike_->start > kLongestDip + spike_->peak) {
    level_ = {.mean = to_seconds(latency)};
    spike_.reset();
  }
}

void LatencyWatch::advance_to(Nanos time, BurstTable& found) {
  if (!spike_ || time - spike_->end <= std::min(kPeaksToEndSpike * spike_->peak, kCalmAfterBurst))
    return;
  const Nanos length = spike_->end - spike_->start;
  add_bursts(found, key_, {1, length, length, to_seconds(spike_->peak), spike_->before.mean});
  spike_.reset();
}

}  // namespace whystall
