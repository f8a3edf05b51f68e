#include "analysis/reporting.h"

#include <functional>

#include <fmt/core.h>

#include "analysis/stall/verdict.h"
#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

constexpr std::uint64_t kFewestSamples = 10;
constexpr double kIoWorthTracing = 0.02;

// A rank seen for less than this share of the longest-seen rank's time is not judged.
constexpr double kSeenEnough = 0.25;

std::optional<Spread> spread_of(const Histogram& latencies, std::uint64_t fewest) {
  if (latencies.count() < fewest) return std::nullopt;
  return Spread{latencies.quantile(0.5), latencies.quantile(0.99)};
}

void add_hops(const RankPeriod& rank, JobReport& report) {
  report.hops = {{Hop::endpoint, 0}, {Hop::ingest, 0}};
  for (const auto& [blame, seconds] : rank.charges) {
    if (blame.reason == Reason::slow_write) continue;
    const Hop hop = info(blame.reason).hop;
    (hop == Hop::unattributed ? report.unattributed_seconds : report.hops[hop]) += seconds;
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
  add_hops(worst, report);
  report.verdict = judge({window, job, worst}, threshold);
  return report;
}

void add_devices(const Period& window, Report& report) {
  for (const auto& [id, disk] : window.node.disks) {
    DeviceReport device{disk.name,
                        share(to_seconds(disk.busy), window.seconds),
                        disk.reads_in_flight + disk.writes_in_flight,
                        {},
                        {}};
    std::uint64_t errors = 0;
    for (std::size_t i = 0; i < disk.ops.size(); ++i) {
      const BlockOpCounters& op = disk.ops[i];
      if (op.requests == 0) continue;
      device.ops.push_back({kBlockOpNames[i], op.requests, op.bytes, op.errors,
                            spread_of(op.queue, 1), spread_of(op.device, 1)});
      // Drivers refuse discards and flushes that they do not support, which harms nothing.
      if (i == kBlockRead || i == kBlockWrite) errors += op.errors;
    }
    for (const auto& [key, use] : window.node.io_owners) {
      if (key.disk == id) device.owners.push_back({use.cgroup, use.requests, use.bytes});
    }
    std::ranges::stable_sort(device.owners, std::greater{}, &DeviceOwnerReport::bytes);
    if (errors > 0) {
      report.findings.push_back({"block_errors", "critical", disk.name,
                                 fmt::format("{} failed on {}: check the kernel log (dmesg)",
                                             format_count(errors, "request"), disk.name)});
    }
    if (disk.ever_used || device.in_flight > 0 || !device.ops.empty())
      report.devices.push_back(std::move(device));
  }
}

void add_blind_spots(const Period& window, Report& report) {
  auto& spots = report.blind_spots;
  for (const CollectorStatus& status : window.collectors) {
    if (status.state != CollectorState::active) {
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
  spots.push_back({"network", "the network is not measured, so socket waits are unattributed",
                   "if that share is large, check the job's peers with ss -tinp"});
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
  add_devices(window, report);
  add_blind_spots(window, report);
  return report;
}

bool waits_for_io(const Period& period) {
  for (const auto& [id, job] : period.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      const double waited = total_where(rank.ledger.stall, std::mem_fn(&Activity::is_on_file)) +
                            total_doing(rank.ledger.stall, Doing::memory);
      if (waited + rank.checkpointing() > kIoWorthTracing * rank.ledger.observed) return true;
    }
  }
  return false;
}

}  // namespace whystall
