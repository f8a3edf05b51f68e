// The fixes that each reason calls for.
#pragma once

#include "stall/fixes/forecast.h"

namespace whystall {

// A fix that gains less is none.
inline constexpr double kLeastSpeedup = 1.06;

// A disk that is busy for this share of the time may have no room for more requests.
inline constexpr double kSaturated = 0.8;

struct Remedy {
  Fix fix;  // its text does not yet tell the gain
  Reason reason = Reason::unknown;
  std::string after;          // what limits the job then, or what the gain depends on
  bool takes_effort = false;  // more than changing a setting
  bool comes_first = false;   // the others only treat what it would take away
};

// The loader's settings, and the job's CPUs.
void add_loader_remedies(const RankContext& context, const Forecast& forecast, const Cause& cause,
                         std::vector<Remedy>& remedies);

// Limits, sources, checkpoints, and the cause's own advice.
void add_cause_remedies(const RankContext& context, const Forecast& forecast, const Cause& cause,
                        std::vector<Remedy>& remedies);

// Of the values from `first` to `last`, the smallest that brings nearly all of the greatest gain.
template <typename SpeedupOf>
std::size_t smallest_that_serves(std::size_t first, std::size_t last, SpeedupOf speedup_of) {
  constexpr double kNearlyAll = 0.95;
  std::vector<double> gains;
  for (std::size_t value = first; value <= last; ++value) gains.push_back(speedup_of(value) - 1);
  const double enough = kNearlyAll * std::ranges::max(gains);
  const auto found = std::ranges::find_if(gains, [&](double gain) { return gain >= enough; });
  return found == gains.end() ? first : first + static_cast<std::size_t>(found - gains.begin());
}

// "then the job's 2 CPUs are the limit", or nothing if the changed job would hardly wait.
std::string next_limit(const Pipeline& changed, std::size_t cpus);

}  // namespace whystall
