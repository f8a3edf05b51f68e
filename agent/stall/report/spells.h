#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stall/model/spell.h"
#include "stall/period.h"

namespace whystall {

// Finds the stretches in which a job stalls, which an average over minutes would hide.
class SpellFinder {
 public:
  // One that goes on for `patience` is told then, and not again.
  SpellFinder(double threshold, Nanos patience) : threshold_(threshold), patience_(patience) {}

  void set_threshold(double threshold) { threshold_ = threshold; }
  std::vector<Spell> add(const Period& tick);
  std::vector<Spell> finish();

 private:
  struct Run {
    Span span;
    double observed = 0;
    std::map<Reason, double> lost;
    Period stalled;  // its bad ticks, with this job alone, until it is told
    bool is_told = false;

    bool is_outdone_by(const RankPeriod& tick) const;
  };
  // A job that always stalls a little can still have an outage.
  struct Runs {
    std::optional<Run> usual;
    std::optional<Run> surge;
  };

  void extend(std::optional<Run>& run, const Period& tick, const JobPeriod& job,
              std::vector<Spell>& told) const;

  void tell(Run& run, std::vector<Spell>& told) const;

  double threshold_;
  Nanos patience_;
  std::map<std::string, Runs> runs_;
};

}  // namespace whystall
