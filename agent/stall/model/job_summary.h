// A job's totals over all the time that the agent has watched it. Views must clean its text.
#pragma once

#include <map>
#include <optional>

#include "base/fields.h"
#include "stall/model/report.h"

namespace whystall {

// Seconds.
struct RankTotals {
  double observed = 0;
  double stalled = 0;
  double checkpointing = 0;
  double lost = 0;
};
FIELDS(RankTotals, 4, Stored<&T::observed>, Stored<&T::stalled>, Stored<&T::checkpointing>,
       Stored<&T::lost>)

// The totals, hops and causes are of the ranks in lockstep together, or else of the rank that lost
// the most seconds.
struct JobSummary {
  JobIdentity identity;
  std::string command;
  std::string host;
  Span unix_span;
  std::size_t ranks = 0;
  std::uint32_t worst_rank = 0;
  RankTotals totals;
  std::map<Hop, double> hops;
  double gpu_seconds = 0;
  double gpu_lost_seconds = 0;
  bool is_healthy = true;
  // Largest first. Each one's evidence and advice come from the window in which it cost the most.
  // They are empty for a reason that was never in a verdict.
  std::vector<Cause> causes;
  std::optional<TimeShares> time;
  std::optional<bool> is_undecided;  // as a Verdict can be
};
FIELDS(JobSummary, 12, Stored<&T::identity>, Stored<&T::command>, Stored<&T::host>,
       Stored<&T::unix_span>, Stored<&T::ranks>, Stored<&T::worst_rank>, Stored<&T::totals>,
       Stored<&T::hops>, Stored<&T::gpu_seconds>, Stored<&T::gpu_lost_seconds>,
       Stored<&T::is_healthy>, Stored<&T::causes>, Stored<&T::time>, Stored<&T::is_undecided>)

}  // namespace whystall
