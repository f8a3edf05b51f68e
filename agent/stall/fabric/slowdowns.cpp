#include "stall/fabric/slowdowns.h"

#include <algorithm>
#include <cmath>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "frame/arithmetic.h"

namespace whystall {
namespace {

// The usual rate follows the last few seconds of traffic. It fades more slowly while the port is
// idle, so that it outlasts the gaps between collectives.
constexpr Nanos kCalmFadesIn = 2 * kSecond;
constexpr Nanos kIdleFadesIn = 10 * kSecond;

// One or two samples are no usual rate. Telling idle from busy needs only a rough one.
constexpr Nanos kLeastCalm = 200 * kMillisecond;
constexpr Nanos kLeastCalmToTellIdle = kLeastCalm / 2;

// After this long the job may be doing something else, so the usual rate is no longer used.
constexpr Nanos kCalmGoodFor = 60 * kSecond;

// A sample with no more than this share of the usual rate is a gap between bursts, not slow
// traffic.
constexpr double kIdleShare = 0.05;

// An idle sample counts as a slowdown only if the calm traffic was steady, which is busy this many
// times as long as idle. Otherwise it may be an ordinary gap.
constexpr Nanos kSteadyForEachIdle = 10;

// Trouble fills only a part of the sample in which it begins, so a longer one would dilute the
// fall.
constexpr Nanos kLongestOnset = 50 * kMillisecond;

// Pauses for a smaller share of the time are flow control at work. They count microseconds.
constexpr double kTroublingPauses = 0.05;

Slowdown stretch_of(const RdmaSample& sample) {
  return {sample.end - sample.start,
          {static_cast<double>(sample.bytes[0]), static_cast<double>(sample.bytes[1])}};
}

double pace_of(const Slowdown& stretch) {
  return ratio(stretch.moved[0] + stretch.moved[1], stretch.length);
}

bool is_from_ethtool(std::string_view sign) {
  return matches_glob(sign, "*_pause*") || matches_glob(sign, "rx_prio*") || sign.ends_with("_phy");
}

std::array<bool, kTroubleKinds> slow_signs_in(const RdmaPort& port, bool from_ethtool) {
  std::array<bool, kTroubleKinds> signs{};
  for (const auto& [name, count] : port.events.named) {
    const RdmaSign* sign = count.rise > 0 ? sign_of(name) : nullptr;
    if (!sign || sign->is_fast || sign->weight == RdmaSign::Weight::supports ||
        is_from_ethtool(name) != from_ethtool)
      continue;
    const Nanos seen = port.ethtool_clock.value_or(port.clock);
    if (sign->weight != RdmaSign::Weight::paused ||
        ratio(count.rise, seen / kMicrosecond) >= kTroublingPauses)
      signs[static_cast<std::size_t>(sign->trouble)] = true;
  }
  return signs;
}

}  // namespace

bool SlowdownTracker::Comparison::is_idle(const RdmaSample& sample) const {
  const double usual = calm_.length >= kLeastCalmToTellIdle ? pace_of(calm_) : 0;
  return pace_of(stretch_of(sample)) <= kIdleShare * usual;
}

void SlowdownTracker::Comparison::learn_calm(const RdmaSample& sample) {
  const Slowdown stretch = stretch_of(sample);
  const bool idle = is_idle(sample);
  // Far more traffic than usual means that a job has begun, so what was learnt before is dropped.
  if (!idle && pace_of(calm_) < kIdleShare * pace_of(stretch)) {
    calm_ = {};
    calm_idle_ = 0;
  }
  const double kept = std::exp(-ratio(stretch.length, idle ? kIdleFadesIn : kCalmFadesIn));
  for (Nanos* time : {&calm_.length, &calm_idle_})
    *time = static_cast<Nanos>(static_cast<double>(*time) * kept);
  for (double& bytes : calm_.moved) bytes *= kept;
  if (idle) {
    calm_idle_ += stretch.length;
  } else {
    fields::add(calm_, stretch);
    calm_until_ = sample.end;
  }
}

void SlowdownTracker::Comparison::compare(const RdmaSample& sample) {
  if (calm_.length < kLeastCalm || sample.end - calm_until_ > kCalmGoodFor) return;
  const bool may_be_gap = is_idle(sample) && calm_idle_ * kSteadyForEachIdle > calm_.length;
  if (may_be_gap && !(trouble_shows_demand && sample.routine > 0U)) return;
  Slowdown stretch = stretch_of(sample);
  stretch.routine = sample.routine.value_or(0);
  for (std::size_t way = 0; way < kDirections.size(); ++way)
    stretch.expected[way] = calm_.moved[way] * ratio(stretch.length, calm_.length);
  fields::add(unconfirmed_, stretch);
}

void SlowdownTracker::Comparison::add(const RdmaSample& sample, bool is_troubled, bool has_lasted,
                                      Slowdown& into) {
  const bool is_onset = is_troubled && !is_open_ && !has_lasted;
  if (is_onset && sample.end - sample.start > kLongestOnset) {
    is_open_ = true;
    return;
  }
  since_trouble_.push_back(sample);
  const Nanos lull = sample.end - since_trouble_[0].start;
  if (!is_troubled && is_open_ && lull < kLullWithinSurge) return;
  is_open_ = is_troubled;
  for (const RdmaSample& held : since_trouble_) {
    if (is_troubled) {
      compare(held);
    } else {
      learn_calm(held);
    }
  }
  since_trouble_.clear();
  if (is_troubled && has_lasted) fields::add(into, unconfirmed_);
  if (!is_troubled || has_lasted) unconfirmed_ = {};
}

void SlowdownTracker::Comparison::go_back_to(const Comparison& earlier) {
  if (earlier.calm_.length < kLeastCalm) return;
  calm_ = earlier.calm_;
  calm_idle_ = earlier.calm_idle_;
}

void SlowdownTracker::Port::follow_ethtool(const RdmaPort& tick) {
  // On InfiniBand it is asked too seldom to say when, and sysfs counts the link's errors too.
  if (tick.ethtool_clock == 0 || tick.link_layer == kInfiniBand) return;
  ethtool_signs = slow_signs_in(tick, /*from_ethtool=*/true);
  for (std::size_t kind = 0; kind < kTroubleKinds; ++kind) {
    if (ethtool_signs[kind]) kinds[kind].go_back_to(before_ethtool[kind]);
  }
  before_ethtool = kinds;
}

void SlowdownTracker::add(const std::map<RdmaPortKey, std::vector<RdmaSample>>& samples,
                          RdmaPorts& tick) {
  std::erase_if(ports_, [&](const auto& entry) { return !tick.contains(entry.first); });
  for (const auto& [key, series] : samples) {
    RdmaPort* port = find_in(tick, key);
    if (!port) continue;
    Port& known = ports_[key];
    known.follow_ethtool(*port);
    // A counter that is read once a second can only mark the whole tick.
    auto throughout = slow_signs_in(*port, /*from_ethtool=*/false);
    for (std::size_t kind = 0; kind < kTroubleKinds; ++kind) {
      throughout[kind] &= std::ranges::none_of(
          series, [kind](const RdmaSample& sample) { return sample.events[kind] > 0; });
      throughout[kind] |= known.ethtool_signs[kind];
    }
    for (const RdmaSample& sample : series) {
      known.surges.add(sample);
      for (std::size_t kind = 0; kind < kTroubleKinds; ++kind) {
        const SurgeWatch& watch = known.surges.of_kind(kind);
        known.kinds[kind].add(sample, throughout[kind] || watch.is_surging(),
                              throughout[kind] || watch.has_lasted(), port->slowdowns[kind]);
      }
      if (!sample.routine) continue;
      const SurgeWatch& watch = known.surges.routine();
      known.routine.add(sample, watch.is_surging(), watch.has_lasted(), port->routine_slowdown);
    }
  }
}

}  // namespace whystall
