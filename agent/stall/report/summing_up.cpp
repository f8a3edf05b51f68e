#include "stall/report/summing_up.h"

#include "base/maps.h"
#include "stall/report/reporting.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// Over a long job most reasons get some time. Those with a smaller share of the loss are left out.
constexpr double kLeastShareTold = 0.05;

RankTotals totals_of_rank(const RankPeriod& rank) {
  return {rank.ledger.observed, rank.stalled(), rank.checkpointing(), rank.lost()};
}

RankSummary sum_up_rank(const RankPeriod& rank, double threshold) {
  RankSummary summary{rank.label, totals_of_rank(rank)};
  for (const TimePart part : kTimeParts)
    summary.time[part] = share(rank.ledger.of(part), rank.ledger.observed);
  const Verdict verdict = judge_without_words(rank, threshold);
  if (!verdict.healthy) summary.reason = verdict.causes[0].reason;
  if (verdict.is_trouble()) summary.subject = main_blame(rank, *summary.reason).subject;
  return summary;
}

// A window is in doubt while it ends without a step. A life that ends in an evaluation is not.
void overlook_last_pause(RankPeriod& rank, double threshold) {
  if (rank.seconds_without_step < threshold * rank.ledger.observed) rank.seconds_without_step = 0;
}

void add_lesser_causes(const RankContext& context, const std::set<Reason>& once_stalled,
                       JobSummary& summary) {
  for (const auto& [reason, seconds] : largest_first(context.rank.lost_by_reason())) {
    Cause cause{.reason = reason, .seconds = seconds, .share = share(seconds, context.rank.lost())};
    if (cause.share < kLeastShareTold || !once_stalled.contains(reason) ||
        std::ranges::count(summary.causes, reason, &Cause::reason) > 0)
      continue;
    explain_cause(context, main_blame(context.rank, reason), cause);
    summary.causes.push_back(std::move(cause));
  }
}

}  // namespace

JobSummary sum_up(const JobLife& life, const std::set<Reason>& once_stalled, double threshold) {
  Period period = life.period();
  JobPeriod& job = period.jobs.begin()->second;
  for (auto& [pid, rank] : job.ranks) overlook_last_pause(rank, threshold);
  if (job.together) overlook_last_pause(*job.together, threshold);
  JobReport report = report_job(period, job, threshold);
  Verdict& verdict = report.verdict;
  verdict.leave_out_commands();

  const RankPeriod& whole = job.whole();
  JobSummary summary{.identity = job.identity,
                     .command = job.command,
                     .ranks = job.ranks.size(),
                     .worst_rank = job.ranks.at(job.worst_rank()).label,
                     .totals = totals_of_rank(whole),
                     .hops = stall_by_hop(whole.charges),
                     .gpu_seconds = job.gpus.measured,
                     .gpu_lost_seconds = job.gpus.all_lost(),
                     .is_healthy = verdict.healthy,
                     .causes = verdict.causes,
                     .time = report.whole.time};
  if (verdict.undecided) {
    summary.is_undecided = true;
  } else {
    add_lesser_causes({period, job, whole, period.node}, once_stalled, summary);
  }
  SummaryDetails& details = summary.details.emplace();
  details.fixes = verdict.fixes;
  details.no_help = verdict.no_help;
  details.gpus = job.gpus.indices.size();
  details.world_size = whole.placement.world_size;
  if (report.whole.steps) details.step_seconds = report.whole.steps->seconds;
  for (const CodeShare& code : verdict.code)
    details.code.push_back({code.at, code.from, std::string(code.doing), code.share});
  for (const auto& [pid, rank] : job.ranks) {
    details.ranks.push_back(sum_up_rank(rank, threshold));
    details.in_lockstep |= rank.in_lockstep.value_or(false);
  }
  std::ranges::sort(details.ranks, {}, &RankSummary::rank);
  return summary;
}

}  // namespace whystall
