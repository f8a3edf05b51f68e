// Finds spells: the stretches in which a job stalls, which an average over minutes would hide.
//
// Ticks over the threshold are joined into a run, which is told as a spell once, when it ends or
// has gone on for long enough. A job that always stalls a little can still have an outage, so ticks
// far worse than the run's average form a second run, the surge, which is told by itself.
//
// A hang is told at once, and so are steps that become slower.
//
// Limits: a spell begins and ends with a tick, and one that is told early says nothing of its rest.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stall/model/spell.h"
#include "stall/report/slowing.h"

namespace whystall {

class SpellFinder {
 public:
  // A spell that lasts for `patience` is told at that point, and not again when it ends.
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
  struct Runs {
    std::optional<Run> usual;
    std::optional<Run> surge;
  };

  void extend(std::optional<Run>& run, const Period& tick, const JobPeriod& job,
              std::vector<Spell>& told) const;

  void tell(Run& run, std::vector<Spell>& told) const;
  void tell_hang(const Period& tick, const JobPeriod& job, std::vector<Spell>& told);

  double threshold_;
  Nanos patience_;
  std::map<std::string, Runs> runs_;
  std::map<std::string, SlowingWatch> paces_;
  std::set<std::string> hung_;
};

}  // namespace whystall
