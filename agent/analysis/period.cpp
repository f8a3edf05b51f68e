#include "analysis/period.h"

#include "base/maps.h"

namespace whystall {
namespace {

void append_rank(RankPeriod& total, const RankPeriod& later) {
  total.number = later.number;
  total.label = later.label;
  total.workers = std::max(total.workers, later.workers);
  total.placement = later.placement;
  total.ledger += later.ledger;
  total.job_cpu_seconds += later.job_cpu_seconds;
  add_all(total.charges, later.charges);
  add_all(total.latencies, later.latencies);
}

void append_job(JobPeriod& total, const JobPeriod& later) {
  total.identity = later.identity;
  total.command = later.command;
  total.loader_pids = later.loader_pids;
  total.all_pids.insert(later.all_pids.begin(), later.all_pids.end());
  for (const auto& [pid, rank] : later.ranks) append_rank(total.ranks[pid], rank);
}

}  // namespace

double RankPeriod::stalled() const { return total_of(ledger.stall); }
double RankPeriod::checkpointing() const { return total_of(ledger.checkpoint); }

void Period::append(const Period& later) {
  seconds += later.seconds;
  unix_end = later.unix_end;
  whystall::append(node, later.node);
  mounts = later.mounts;
  collectors = later.collectors;
  for (const auto& [id, job] : later.jobs) append_job(jobs[id], job);
}

std::string Period::mount_name(DeviceId filesystem) const {
  const Mount* mount = find_in(mounts, filesystem);
  return mount ? mount->point : device_numbers(filesystem);
}

bool Period::measured_by(const CollectorInfo& collector) const {
  return std::ranges::any_of(collectors, [&](const CollectorStatus& status) {
    return status.name == collector.name && status.state == CollectorState::active;
  });
}

}  // namespace whystall
