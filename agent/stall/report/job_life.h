// All of one job's time on this node, as one period that the rules can judge like any window. Its
// size does not grow with that time.
//
// It is for the job's owner, so it holds only what that job may see, and what it gives out names no
// other user's process.
#pragma once

#include "stall/period.h"

namespace whystall {

class JobLife {
 public:
  void add(const JobPeriod& tick);
  // The node's counters are only evidence, so those of some of the job's ticks will do.
  void add_evidence(const Period& tick, JobPeriod job);
  void compact();

  // It has this one job. A rank that was started again, in a later step or after a requeue, is
  // still one rank.
  Period period() const;
  const Period& evidence() const { return evidence_; }
  std::size_t ranks() const { return std::max(present_.ranks.size(), ended_.size()); }

 private:
  struct Ended {
    Pid pid = 0;
    RankPeriod rank;
  };

  void retire_all_but(const std::set<Pid>& running);

  JobPeriod present_;
  std::map<std::uint32_t, Ended> ended_;  // by label
  std::optional<RankPeriod> ended_together_;
  std::set<Pid> latest_;  // the ranks of the latest tick
  std::size_t ticks_ = 0;
  Period evidence_;
};

}  // namespace whystall
