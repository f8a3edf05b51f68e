#include "stall/period.h"

#include "base/maps.h"
#include "frame/arithmetic.h"

namespace whystall {
namespace {

// A rank seen for less than this share of the longest-seen rank's time is not judged. One short
// stall could make it the worst.
constexpr double kSeenEnough = 0.25;
// Unless it is a long stage of a longer job, and has lost this share of the whole.
constexpr double kStageSeconds = 60;
constexpr double kLossOfAStage = 0.05;
constexpr double kSameLoss = 1e-6;

bool is_seen_enough(const RankPeriod& rank, double longest) {
  return rank.ledger.observed >= kSeenEnough * longest ||
         (rank.ledger.observed >= kStageSeconds && rank.lost() >= kLossOfAStage * longest);
}

// A hang is worse than any stall.
double loss_of(const RankPeriod& rank) {
  return share(rank.lost(), rank.ledger.observed) + (rank.hangs ? 1 : 0);
}

void append_gpu(RankGpu& total, const RankGpu& later) {
  total.gpus.insert(later.gpus.begin(), later.gpus.end());
  total.is_shared |= later.is_shared;
  total.has_context |= later.has_context;
  total.activity_lags |= later.activity_lags;
  total.measured += later.measured;
  total.idle += later.idle;
  total.lost += later.lost;
  total.copies_judged += later.copies_judged;
  total.copying += later.copying;
  total.certain_copying += later.certain_copying;
  total.calls += later.calls;
}

void append_gpus(JobGpus& total, const JobGpus& later) {
  total.indices.insert(later.indices.begin(), later.indices.end());
  total.measured += later.measured;
  add_all(total.lost, later.lost);
  total.lost_saving += later.lost_saving;
  total.idle_otherwise += later.idle_otherwise;
}

}  // namespace

void RankPeriod::append(const RankPeriod& later) {
  if (later.startup_seconds && !startup_seconds) *this = {};  // that was its start-up
  startup_seconds = later.startup_seconds;
  has_loader |= later.has_loader;
  has_stacks |= later.has_stacks;
  why_no_stacks = later.why_no_stacks;
  number = later.number;
  label = later.label;
  workers = std::max(workers, later.workers);
  add_all(stall_by_loader_size, later.stall_by_loader_size);
  if (!later.worker_name.empty()) worker_name = later.worker_name;
  if (later.last_hang) last_hang = later.last_hang;
  hangs = later.hangs;
  seconds_without_step = later.seconds_without_step;
  placement = later.placement;
  ledger += later.ledger;
  job_cpu_seconds += later.job_cpu_seconds;
  add_all(charges, later.charges);
  add_all(losses, later.losses);
  append_gpu(gpu, later.gpu);
  add_all(latencies, later.latencies);
  fields::add(surroundings, later.surroundings);
  in_lockstep = std::max(in_lockstep, later.in_lockstep);
}

bool RankGpu::has_copy_times() const {
  const bool none_went_unseen = calls.copy_calls() + calls.syncs > 0 && calls.inferred().count == 0;
  return copies_judged > 0 && (calls.to_device().count > 0 || none_went_unseen);
}

bool RankGpu::has_all_copy_times() const {
  constexpr double kNearlyAll = 0.8;
  return has_copy_times() && copies_judged >= kNearlyAll * measured;
}

double RankPeriod::lost() const { return total_of(losses); }
std::map<Reason, double> RankPeriod::lost_by_reason() const {
  std::map<Reason, double> seconds;
  for (const auto& [blame, charged] : losses) seconds[blame.reason] += charged;
  return seconds;
}

double RankPeriod::stalled() const { return total_of(ledger.stall); }
double RankPeriod::checkpointing() const { return total_of(ledger.checkpoint); }

std::map<Hop, double> stall_by_hop(const std::map<Blame, double>& charges) {
  std::map<Hop, double> hops;
  for (const auto& [blame, seconds] : charges) {
    if (blame.part == TimePart::input) hops[blame.hop] += seconds;
  }
  return hops;
}

std::vector<Pid> JobPeriod::ranks_to_judge() const {
  double longest = 0;
  for (const auto& [pid, rank] : ranks) longest = std::max(longest, rank.ledger.observed);
  std::vector<Pid> pids;
  for (const auto& [pid, rank] : ranks) {
    if (is_seen_enough(rank, longest)) pids.push_back(pid);
  }
  std::ranges::stable_sort(pids, {}, [&](Pid pid) { return ranks.at(pid).number; });
  return pids;
}

Pid JobPeriod::worst_rank() const {
  return std::ranges::max(ranks_to_judge(), {}, [&](Pid pid) { return loss_of(ranks.at(pid)); });
}

const RankPeriod& JobPeriod::whole() const {
  const RankPeriod& worst = ranks.at(worst_rank());
  const bool is_seen = together && is_seen_enough(*together, worst.ledger.observed);
  return is_seen && loss_of(*together) >= loss_of(worst) - kSameLoss ? *together : worst;
}

const RankPeriod& JobPeriod::counted() const {
  if (counted_rank != 0) return ranks.at(counted_rank);
  return together ? *together : whole();
}

void JobPeriod::append(const JobPeriod& later) {
  if (owner() != later.owner()) *this = {};  // another job had the ID until now
  identity = later.identity;
  command = later.command;
  loader_pids = later.loader_pids;
  all_pids.insert(later.all_pids.begin(), later.all_pids.end());
  for (const auto& [pid, rank] : later.ranks) ranks[pid].append(rank);
  if (later.together) (together ? *together : together.emplace()).append(*later.together);
  outsiders.insert(later.outsiders.begin(), later.outsiders.end());
  if (later.hidden)
    (hidden ? *hidden : hidden.emplace()).insert(later.hidden->begin(), later.hidden->end());
  append_gpus(gpus, later.gpus);
  user = later.user;
  fields::add(thinning, later.thinning);
  is_history_cut |= later.is_history_cut;
}

void Period::append_node(const Period& later) {
  span = {seconds > 0 ? span.start : later.span.start, later.span.end};
  seconds += later.seconds;
  unix_end = later.unix_end;
  whystall::append(node, later.node);
  jobs_left_out = std::max(jobs_left_out, later.jobs_left_out);
  for (const auto& [filesystem, mount] : later.mounts) {
    // A job that has ended keeps its name for the mount.
    Mount& kept = mounts[filesystem];
    auto earlier = std::move(kept.points);
    kept = mount;
    if (kept.points && earlier) kept.points->merge(*earlier);
  }
  collectors = later.collectors;
}

void Period::append(const Period& later) {
  append_node(later);
  for (const auto& [id, job] : later.jobs) jobs[id].append(job);
}

std::string Period::mount_name(DeviceId filesystem) const {
  const Mount* mount = find_in(mounts, filesystem);
  return mount ? mount->point : device_numbers(filesystem);
}

// The scheduler's hooks run with interrupts off, so they are never skipped, and no time goes
// missing. A skipped run is one packet or request left out of a sum, and a few change nothing.
bool Period::has_many_skipped_runs() const {
  constexpr double kHarmlessEachSecond = 20;
  return static_cast<double>(node.skipped_runs.value_or(0)) >
         kHarmlessEachSecond * std::max(seconds, 1.0);
}

std::string point_seen_from(const std::set<MountNamespace>& namespaces, const Mount& mount,
                            DeviceId filesystem) {
  if (!mount.points) return mount.point;
  for (const auto& [space, point] : *mount.points) {
    if (namespaces.contains(space)) return point;
  }
  const std::string* of_host = find_in(*mount.points, kHostMounts);
  return of_host ? *of_host : device_numbers(filesystem);
}

bool Period::measured_by(const CollectorInfo& collector) const {
  return std::ranges::any_of(collectors, [&](const CollectorStatus& status) {
    return status.name == collector.name && status.state == CollectorState::active;
  });
}

}  // namespace whystall
