#include "analysis/reporting.h"

#include <functional>

#include <fmt/core.h>

#include "analysis/node_report.h"
#include "analysis/stall/verdict.h"
#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

constexpr std::uint64_t kFewestSamples = 10;

// A rank seen for less than this share of the longest-seen rank's time is not judged.
constexpr double kSeenEnough = 0.25;

void add_hops(const Period& window, const RankPeriod& rank, JobReport& report) {
  report.hops = report.checkpoint_hops = {{Hop::endpoint, 0}, {Hop::ingest, 0}};
  // The network's part is 0 only if no mount hides its network from us.
  bool sees_network = window.measured_by(kNetCollector);
  for (const auto& [blame, seconds] : rank.charges) {
    auto& hops = blame.reason == Reason::slow_write ? report.checkpoint_hops : report.hops;
    (blame.hop == Hop::unattributed ? report.unattributed_seconds : hops[blame.hop]) += seconds;
    sees_network &= blame.hop != Hop::endpoint || blame.disk != 0 || blame.peer != 0;
  }
  if (sees_network) {
    report.hops.emplace(Hop::network, 0);
    report.checkpoint_hops.emplace(Hop::network, 0);
  }
  // The widest in time, not in proportion: 10 us against 1 us holds up nobody.
  double widest = 0;
  for (const auto& [hop, latencies] : rank.latencies) {
    const auto spread = spread_of(latencies, kFewestSamples);
    if (!spread) continue;
    report.spreads[hop] = *spread;
    if (spread->p99 - spread->p50 > widest) {
      widest = spread->p99 - spread->p50;
      report.most_variable_hop = hop;
    }
  }
}

double lost_ratio(const RankReport& rank) { return rank.stall_ratio + rank.checkpoint_ratio; }

// Ranks run in lockstep, so the worst one speaks for the job.
JobReport report_job(const Period& window, const JobPeriod& job, double threshold) {
  JobReport report;
  report.identity = job.identity;
  report.command = job.command;
  report.pids = job.loader_pids;

  double longest = 0;
  for (const auto& [pid, rank] : job.ranks) longest = std::max(longest, rank.ledger.observed);
  for (const auto& [pid, rank] : job.ranks) {
    const double observed = rank.ledger.observed;
    if (observed < kSeenEnough * longest) continue;
    report.ranks.push_back({pid, rank.number, rank.workers, share(rank.stalled(), observed),
                            share(rank.checkpointing(), observed)});
  }
  std::ranges::stable_sort(report.ranks, {}, &RankReport::rank);
  report.worst_rank = static_cast<std::size_t>(
      std::ranges::max_element(report.ranks, {}, lost_ratio) - report.ranks.begin());

  const RankPeriod& worst = job.ranks.at(report.worst().pid);
  report.observed_seconds = worst.ledger.observed;
  report.cpu_denied_ratio = share(worst.ledger.cpu_denied, worst.ledger.observed);
  add_hops(window, worst, report);
  report.verdict = judge({window, job, worst, window.node}, threshold);
  return report;
}

void add_blind_spots(const Period& window, Report& report) {
  auto& spots = report.blind_spots;
  for (const CollectorStatus& status : window.collectors) {
    if (status.state != CollectorState::active || !status.reason.empty()) {
      spots.push_back({status.name, status.reason, status.remedy});
    }
  }
  if (window.node.lost_events > 0) {
    spots.push_back({"sched", format_count(window.node.lost_events, "observation") + " dropped",
                     "select fewer jobs"});
  }
  for (const JobReport& job : report.jobs) {
    if (job.worst().workers > 0) continue;
    spots.push_back({"sched",
                     job.identity.id + " has no workers, so its decoding looks like training",
                     "set num_workers above 0"});
  }
  if (report.jobs.empty()) return;
  spots.push_back({"gpu",
                   "GPU activity is not measured, so the stall is an upper bound on its loss",
                   "compare with nvidia-smi dmon"});
}

}  // namespace

Report make_report(const Period& window, double threshold) {
  Report report;
  report.window_seconds = window.seconds;
  report.unix_end_seconds = to_seconds(window.unix_end);
  for (const auto& [id, job] : window.jobs) {
    report.jobs.push_back(report_job(window, job, threshold));
  }
  std::ranges::stable_sort(report.jobs, std::greater{},
                           [](const JobReport& job) { return lost_ratio(job.worst()); });
  report_node(window, report);
  add_blind_spots(window, report);
  return report;
}

}  // namespace whystall
