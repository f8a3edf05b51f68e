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

struct RankSummary {
  std::uint32_t rank = 0;
  RankTotals totals;
  TimeShares time;
  std::optional<Reason> reason;  // none if it was healthy
  std::string subject;
};
FIELDS(RankSummary, 5, Stored<&T::rank>, Stored<&T::totals>, Stored<&T::time>, Stored<&T::reason>,
       Stored<&T::subject>)

// A CodeShare that owns its words, so that it can be stored.
struct SummaryCode {
  CodeLine at;
  std::optional<CodeLine> from;
  std::string doing;
  double share = 0;

  CodeShare view() const { return {at, from, doing, share}; }
};
FIELDS(SummaryCode, 4, Stored<&T::at>, Stored<&T::from>, Stored<&T::doing>, Stored<&T::share>)

struct SummaryDetails {
  std::vector<SummaryCode> code;  // the largest first
  std::vector<Fix> fixes;         // the best first, and without root's commands
  std::string no_help;
  std::optional<double> step_seconds;
  std::vector<RankSummary> ranks;
  bool in_lockstep = false;  // whether any rank waits for others, here or on other nodes
  std::size_t gpus = 0;
  std::optional<std::uint32_t> world_size;
};
FIELDS(SummaryDetails, 7, Stored<&T::code>, Stored<&T::fixes>, Stored<&T::no_help>,
       Stored<&T::step_seconds>, Stored<&T::ranks>, Stored<&T::in_lockstep>, Stored<&T::gpus>,
       Stored<&T::world_size>)

// The totals, hops and causes are of the ranks in lockstep together, or else of the worst rank.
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
  // The verdict's, and then the lesser ones that once made a stall.
  std::vector<Cause> causes;
  std::optional<TimeShares> time;
  std::optional<bool> is_undecided;  // as a Verdict can be
  std::optional<SummaryDetails> details;
};
FIELDS(JobSummary, 12, Stored<&T::identity>, Stored<&T::command>, Stored<&T::host>,
       Stored<&T::unix_span>, Stored<&T::ranks>, Stored<&T::worst_rank>, Stored<&T::totals>,
       Stored<&T::hops>, Stored<&T::gpu_seconds>, Stored<&T::gpu_lost_seconds>,
       Stored<&T::is_healthy>, Stored<&T::causes>, Stored<&T::time>, Stored<&T::is_undecided>,
       Stored<&T::details>)

}  // namespace whystall
