#include "stall/report/job_totals.h"

#include <algorithm>

#include "base/maps.h"
#include "stall/report/summing_up.h"

namespace whystall {
namespace {

// These bound memory. A job counts as its ranks and a few more, and its evidence as more again.
constexpr std::size_t kRanksForAJob = 7;
constexpr std::size_t kRanksForEvidence = 8;
constexpr std::size_t kRanksInAllTotals = 4096;

// Slurm's epilog asks for the summary when the job's script ends, which may be long after training.
constexpr Nanos kKeepSlurmJobs = 24 * 3600 * kSecond;

// Keeping evidence takes time, so jobs take turns, and those far under the threshold have none.
constexpr std::size_t kMostEvidenceInATick = 4;

// A reason that has cost less in stalled ticks has never made a stall.
constexpr double kLeastStallSeconds = 0.5;

Claimant key_of(const JobPeriod& job) {
  return {job.user, job.identity.id + "\n" + job.owner().realm};
}

}  // namespace

void JobTotals::add(const Period& settled, double threshold) {
  const Nanos before = std::exchange(now_, settled.span.end);
  for (const auto& [id, period] : settled.jobs) {
    const auto [entry, is_new] = jobs_.try_emplace(key_of(period));
    Job& job = entry->second;
    if (is_new) job.unix_span.start = settled.unix_end - settled.span.length();
    job.unix_span.end = settled.unix_end;
    job.listing.update(period);
    job.last_seen = now_;
    job.life.add(period);
    if (const RankPeriod& whole = period.whole(); whole.is_stalled(threshold))
      add_all(job.lost_in_stalls, whole.lost_by_reason());
  }
  add_evidence(settled, threshold);
  for (auto& [claimant, job] : jobs_) {
    if (job.last_seen == before) job.life.compact();  // it has just ended
  }
}

void JobTotals::add_evidence(const Period& settled, double threshold) {
  std::vector<const JobPeriod*> losing;
  for (const auto& [id, period] : settled.jobs) {
    if (period.whole().is_stalled(std::min(threshold, kDefaultThreshold) / 2))
      losing.push_back(&period);
  }
  const auto life_of = [&](const JobPeriod* one) -> JobLife& {
    return jobs_.at(key_of(*one)).life;
  };
  std::ranges::stable_sort(losing, {},
                           [&](const JobPeriod* one) { return life_of(one).evidence().span.end; });
  losing.resize(std::min(losing.size(), kMostEvidenceInATick));
  for (const JobPeriod* period : losing) life_of(period).add_evidence(settled, *period);
}

void JobTotals::forget_ended(Nanos keep) {
  std::erase_if(jobs_, [&](const auto& entry) {
    const Job& job = entry.second;
    return now_ - job.last_seen > (job.listing.identity.hpc_job.empty() ? keep : kKeepSlurmJobs);
  });
  keep_fair_part();
}

// Of one user's jobs, those that run come first. Then come those that an epilog may ask for, the
// stalled, and the latest.
void JobTotals::keep_fair_part() {
  const auto size_of = [](const Job& job) {
    return kRanksForAJob + job.life.ranks() +
           (job.life.evidence().seconds > 0 ? kRanksForEvidence : 0);
  };
  std::size_t total = 0;
  for (const auto& [claimant, job] : jobs_) total += size_of(job);
  if (total <= kRanksInAllTotals) return;

  std::vector<Claim> claims;
  claims.reserve(jobs_.size());
  for (const auto& [claimant, job] : jobs_) claims.push_back({claimant, size_of(job)});
  std::ranges::sort(claims, std::greater{}, [&](const Claim& claim) {
    const Job& job = jobs_.at(claim.claimant);
    return std::tuple(job.last_seen == now_, !job.listing.identity.hpc_job.empty(),
                      !job.lost_in_stalls.empty(), job.last_seen);
  });
  const std::vector<bool> granted = grant_fairly(kRanksInAllTotals, claims);
  for (std::size_t i = 0; i < claims.size(); ++i) {
    if (!granted[i]) jobs_.erase(claims[i].claimant);
  }
}

std::vector<JobListing> JobTotals::listings() const {
  std::multimap<std::pair<double, Nanos>, const Job*, std::greater<>> ordered;
  for (const auto& [claimant, job] : jobs_)
    ordered.emplace(std::pair(total_of(job.lost_in_stalls), job.last_seen), &job);
  std::vector<JobListing> all;
  all.reserve(ordered.size());
  for (const auto& [weight, job] : ordered) all.push_back(job->listing);
  return all;
}

std::optional<JobSummary> JobTotals::summary_of(const std::string& job, double threshold,
                                                const std::optional<Owner>& owner) const {
  // An address is used by one job after another. A Slurm number is not, but anyone can claim one.
  const auto claim_of = [](const Job& one) {
    return one.listing.identity.hpc_job.empty() ? one.last_seen : one.unix_span.length();
  };
  const Job* latest = nullptr;
  for (const auto& [claimant, one] : jobs_) {
    if (one.listing.identity.id == job && (!owner || one.listing.owner == *owner) &&
        (!latest || claim_of(one) > claim_of(*latest)))
      latest = &one;
  }
  if (!latest) return std::nullopt;

  std::set<Reason> once_stalled;
  for (const auto& [reason, seconds] : latest->lost_in_stalls) {
    if (seconds >= kLeastStallSeconds) once_stalled.insert(reason);
  }
  JobSummary summary = sum_up(latest->life, once_stalled, threshold);
  summary.unix_span = latest->unix_span;
  return summary;
}

}  // namespace whystall
