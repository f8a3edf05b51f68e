#include "stall/report/job_totals.h"

#include <algorithm>

#include "base/numbers.h"
#include "stall/verdict/doubts.h"

namespace whystall {
namespace {

// These bound memory. A job counts as its ranks and a few more.
constexpr std::size_t kMostRanksTotalled = 1024;
constexpr std::size_t kRanksForAJob = 7;
constexpr std::size_t kRanksInAllTotals = 4096;

// Slurm's epilog asks for the summary when the job's script ends, which may be long after training.
constexpr Nanos kKeepSlurmJobs = 24 * 3600 * kSecond;

// Over a long job most reasons get some time. Those with a smaller share of the loss are left out.
constexpr double kLeastShareTold = 0.05;

// A summary keeps the evidence from each reason's worst period. Writing it takes some time, so
// a later period replaces it only if the reason cost this many times as much.
constexpr double kWorthNewWords = 1.1;
constexpr std::size_t kMostPlansInATick = 2;

}  // namespace

void JobTotals::Rank::add(const RankPeriod& tick) {
  totals.observed += tick.ledger.observed;
  totals.stalled += tick.stalled();
  totals.checkpointing += tick.checkpointing();
  totals.lost += tick.lost();
  add_all(hops, stall_by_hop(tick.charges));
  add_all(lost, tick.lost_by_reason());
  for (const TimePart part : kTimeParts) parts[part] += tick.ledger.of(part);
  if (auto why = why_not_surely_healthy(tick, kDefaultThreshold)) {
    seconds_in_doubt += tick.ledger.observed;
    doubt = std::move(*why);
  }
}

void JobTotals::add(const Period& settled) {
  now_ = settled.span.end;
  latest_users_.clear();
  for (const auto& [id, period] : settled.jobs) {
    latest_users_[id] = period.user;
    const auto [entry, is_new] = jobs_.try_emplace(period.claimant());
    Job& job = entry->second;
    JobSummary& summary = job.summary;
    if (is_new) summary.unix_span.start = settled.unix_end - settled.span.length();
    summary.unix_span.end = settled.unix_end;
    summary.identity = period.identity;
    job.listing.update(period);
    summary.command = period.command;
    summary.gpu_seconds += period.gpus.measured;
    summary.gpu_lost_seconds += period.gpus.all_lost();
    job.last_seen = settled.span.end;
    for (const auto& [pid, tick] : period.ranks) {
      if (job.ranks.size() >= kMostRanksTotalled && !job.ranks.contains(tick.label)) continue;
      job.ranks[tick.label].add(tick);
    }
    if (period.together) job.together.add(*period.together);
  }
}

void JobTotals::explain(const std::map<std::string, Verdict>& verdicts) {
  for (const auto& [id, verdict] : verdicts) {
    Job* job = find_in(jobs_, Claimant{value_in(latest_users_, id), id});
    if (!job) continue;
    for (const Cause& cause : verdict.causes) {
      if (Cause& kept = job->words[cause.reason]; cause.seconds > kept.seconds) kept = cause;
    }
  }
}

std::map<std::string, Fixes> JobTotals::wanting_words(
    const std::map<std::string, Verdict>& verdicts) const {
  std::vector<Claim> claims;
  for (const auto& [id, verdict] : verdicts) {
    const Claimant claimant{value_in(latest_users_, id), id};
    const Job* job = find_in(jobs_, claimant);
    const auto is_news = [&](const Cause& cause) {
      const Cause* kept = find_in(job->words, cause.reason);
      return cause.seconds > (kept ? kWorthNewWords * kept->seconds : 0);
    };
    if (job && std::ranges::any_of(verdict.causes, is_news)) claims.push_back({claimant});
  }
  const std::vector<bool> granted = grant_fairly(kMostPlansInATick, claims);
  std::map<std::string, Fixes> wanting;
  for (std::size_t i = 0; i < claims.size(); ++i)
    wanting[claims[i].claimant.job] = granted[i] ? Fixes::planned : Fixes::left_out;
  return wanting;
}

void JobTotals::forget_ended(Nanos keep) {
  std::erase_if(jobs_, [&](const auto& entry) {
    const Job& job = entry.second;
    return now_ - job.last_seen > (job.summary.identity.hpc_job.empty() ? keep : kKeepSlurmJobs);
  });
  keep_fair_part();
}

// Of one user's jobs, those that run come first. Then come those that an epilog may ask for, the
// stalled, and the latest.
void JobTotals::keep_fair_part() {
  const auto size_of = [](const Job& job) { return kRanksForAJob + job.ranks.size(); };
  std::size_t total = 0;
  for (const auto& [claimant, job] : jobs_) total += size_of(job);
  if (total <= kRanksInAllTotals) return;

  std::vector<Claim> claims;
  claims.reserve(jobs_.size());
  for (const auto& [claimant, job] : jobs_) claims.push_back({claimant, size_of(job)});
  std::ranges::sort(claims, std::greater{}, [&](const Claim& claim) {
    const Job& job = jobs_.at(claim.claimant);
    return std::tuple(job.last_seen == now_, !job.summary.identity.hpc_job.empty(),
                      !job.words.empty(), job.last_seen);
  });
  const std::vector<bool> granted = grant_fairly(kRanksInAllTotals, claims);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (!granted[i]) jobs_.erase(claims[i].claimant);
  }
}

std::vector<JobListing> JobTotals::listings() const {
  std::multimap<Nanos, const Job*, std::greater<>> by_time;
  for (const auto& [claimant, job] : jobs_) by_time.emplace(job.last_seen, &job);
  std::vector<JobListing> all;
  all.reserve(by_time.size());
  for (const auto& [time, job] : by_time) all.push_back(job->listing);
  return all;
}

std::optional<JobSummary> JobTotals::summary_of(const std::string& job, double threshold,
                                                std::optional<UserId> user) const {
  // An address is used by one job after another. A Slurm number is not, but anyone can claim one.
  const auto claim_of = [](const Job& one) {
    const JobSummary& its = one.summary;
    return its.identity.hpc_job.empty() ? one.last_seen : its.unix_span.length();
  };
  const Job* latest = nullptr;
  for (const auto& [claimant, one] : jobs_) {
    const std::string& number = one.summary.identity.hpc_job;
    const bool is_it = claimant.job == job || (!number.empty() && number == job);
    if (is_it && (!user || claimant.user == *user) &&
        (!latest || claim_of(one) > claim_of(*latest)))
      latest = &one;
  }
  if (!latest || latest->ranks.empty()) return std::nullopt;
  const Job& known = *latest;
  const auto& [label, rank] = *std::ranges::max_element(
      known.ranks, {}, [](const auto& entry) { return entry.second.totals.lost; });
  const Rank& worst = known.together.totals.lost > rank.totals.lost ? known.together : rank;

  JobSummary summary = known.summary;
  summary.time = worst.parts;
  for (auto& [part, time] : *summary.time) time = share(time, worst.totals.observed);
  summary.ranks = known.ranks.size();
  summary.worst_rank = label;
  summary.totals = worst.totals;
  summary.hops = worst.hops;
  summary.is_healthy = share(worst.totals.lost, worst.totals.observed) < threshold;
  if (summary.is_healthy && 2 * worst.seconds_in_doubt > worst.totals.observed) {
    summary.is_healthy = false;
    summary.is_undecided = true;
    summary.causes = {worst.doubt};
    return summary;
  }
  for (const auto& [reason, seconds] : largest_first(worst.lost)) {
    Cause cause = value_in(known.words, reason);
    cause.reason = reason;
    cause.seconds = seconds;
    cause.share = share(seconds, worst.totals.lost);
    // For a healthy job, tell only the reasons that once made a stall, and so have evidence.
    const bool is_worth_telling = !summary.is_healthy || !cause.evidence.empty();
    if (is_worth_telling && cause.share >= kLeastShareTold)
      summary.causes.push_back(std::move(cause));
  }
  return summary;
}

}  // namespace whystall
