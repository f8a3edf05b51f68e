#include "frame/surges.h"

#include <algorithm>
#include <cmath>

#include "base/numbers.h"

namespace whystall {
namespace {

constexpr Nanos kSmoothedOver = 100 * kMillisecond;
// Many steps of a job, so that each of its collectives is remembered until it comes again.
constexpr Nanos kUsualFadesIn = 30 * kSecond;

// A port can wait for no more than all of the time, so the margin over the peak has to be small.
constexpr double kSurgeOverPeak = 1.25;
constexpr double kSurgeForEachByte = 3;
constexpr std::uint64_t kFewestInSurge = 10;
constexpr double kMostMissedByChance = 3;  // events

// A surge is familiar while it is no worse than two of those that are remembered.
constexpr int kTimesToBeFamiliar = 2;
constexpr Nanos kRememberedFor = 600 * kSecond;
constexpr std::size_t kMostRemembered = 64;
constexpr Nanos kMuchLonger = 2;
constexpr double kMuchDeeper = 0.15;  // of the highest rate of late
constexpr double kDeviationsByChance = 2;

// This many times the highest rate of late is another job, or the first.
constexpr double kNewTraffic = 2;

// Stray events come in clusters, and two or three of those may meet by chance.
constexpr SurgeWatch::Rules kRulesForEvents{.warm_up = 200 * kMillisecond, .fewest_samples = 4};
// Routine signs and CNPs differ from one collective to the next, and each incast makes more.
constexpr SurgeWatch::Rules kRulesForRoutine{
    .warm_up = kSecond, .shortest = 300 * kMillisecond, .fewest_samples = 4, .may_recur = true};

double left_after(Nanos time, Nanos fades_in) { return std::exp(-ratio(time, fades_in)); }

void smooth(double& rate, double amount, Nanos length) {
  const double latest = amount / to_seconds(length);
  rate = latest + (rate - latest) * left_after(length, kSmoothedOver);
}

}  // namespace

bool SurgeWatch::has_lasted() const {
  return surge_ && !is_familiar() && surge_->span.length() >= rules_.shortest &&
         surge_->samples >= rules_.fewest_samples && surge_->events >= kFewestInSurge;
}

bool SurgeWatch::is_no_worse_than(const Surge& past) const {
  // The peak of sparse events is a count of only a few.
  const double chance = kDeviationsByChance * std::sqrt(past.peak / to_seconds(kSmoothedOver));
  return surge_ && surge_->span.start - past.span.end < kRememberedFor &&
         surge_->span.length() <= kMuchLonger * past.span.length() &&
         surge_->peak <= kSurgeOverPeak * past.peak + chance &&
         surge_->lowest_byte_rate >= past.lowest_byte_rate - kMuchDeeper * highest_byte_rate_;
}

void SurgeWatch::follow_traffic(Span span, double bytes) {
  smooth(byte_rate_, bytes, span.length());
  highest_byte_rate_ *= left_after(std::max<Nanos>(span.end - seen_until_, 0), kUsualFadesIn);
  if (byte_rate_ >= std::max(kNewTraffic * highest_byte_rate_, kLeastRdmaTraffic)) {
    usual_ = {};
    surge_.reset();
    warm_until_ = span.end + rules_.warm_up;
  }
  highest_byte_rate_ = std::max(highest_byte_rate_, byte_rate_);
}

void SurgeWatch::end_surge_by(Nanos time) {
  if (!surge_ || is_open_at(time)) return;
  const bool was_long = surge_->span.length() >= rules_.shortest;
  if (rules_.may_recur && was_long && (has_lasted() || is_familiar())) {
    if (past_.size() == kMostRemembered) past_.erase(past_.begin());
    past_.push_back(*surge_);
  } else if (!has_lasted()) {
    usual_.peak = std::max(usual_.peak, surge_->peak);
  }
  surge_.reset();
}

void SurgeWatch::add(Span span, std::uint64_t events, std::uint64_t bytes) {
  if (span.length() == 0) return;
  const auto counted = static_cast<double>(events);
  const auto moved = static_cast<double>(bytes);
  end_surge_by(span.start);
  follow_traffic(span, moved);
  smooth(event_rate_, counted, span.length());
  seen_until_ = span.end;

  const double kept = left_after(span.length(), kUsualFadesIn);
  if (events > 0 && span.end > warm_until_ && event_rate_ > kSurgeOverPeak * usual_.peak &&
      counted * usual_.bytes >= kSurgeForEachByte * usual_.events * moved) {
    if (!surge_) surge_ = Surge{.span = span, .lowest_byte_rate = byte_rate_};
    // A lull is left out of its length, unless the events are so sparse that it may be chance.
    const Nanos lull = std::max<Nanos>(span.start - surge_->span.end, 0);
    if (event_rate_ * to_seconds(lull) > kMostMissedByChance) surge_->span.start += lull;
    surge_->span.end = span.end;
    ++surge_->samples;
    surge_->events += events;
    surge_->peak = std::max(surge_->peak, event_rate_);
    surge_->lowest_byte_rate = std::min(surge_->lowest_byte_rate, byte_rate_);
    const auto is_like = [&](const Surge& past) { return is_no_worse_than(past); };
    surge_->is_familiar = std::ranges::count_if(past_, is_like) >= kTimesToBeFamiliar;
    usual_.peak += (event_rate_ - usual_.peak) * (1 - kept);
  } else if (!surge_ && (events > 0 || bytes > 0)) {
    usual_ = {std::max(usual_.peak * kept, event_rate_), usual_.events * kept + counted,
              usual_.bytes * kept + moved};
  }
}

PortSurges::PortSurges() : watches_(kTroubleKinds, SurgeWatch(kRulesForEvents)) {
  watches_[static_cast<std::size_t>(RdmaTrouble::congestion)] = SurgeWatch(kRulesForRoutine);
  watches_.emplace_back(kRulesForRoutine);
}

void PortSurges::add(const RdmaSample& sample) {
  const Span span{sample.start, sample.end};
  for (std::size_t kind = 0; kind < kTroubleKinds; ++kind)
    watches_[kind].add(span, sample.events[kind], sample.bytes[0] + sample.bytes[1]);
  // Both waits and time-outs are a sender's.
  if (sample.routine) watches_.back().add(span, *sample.routine, sample.bytes[0]);
}

}  // namespace whystall
