// Adds up each job over its nodes. Ranks in lockstep lose their worst node's share on all their
// GPUs, of which each is taken to have at least one. A node's stall is the union of its ranks'
// stalls, which only its agent can know; for an older agent, the worst rank stands in. Where GPUs
// are measured, the waits that they hide are left out.
#include "cluster/rules/jobs.h"

#include "base/maps.h"
#include "cluster/rules/blame.h"

namespace whystall {
namespace {

double storage_waits(const JobOnNode& part) {
  return value_in(part.time, "input") + value_in(part.time, "checkpoint");
}

double other_waits(const JobOnNode& part) {
  return value_in(part.time, "overhead") + value_in(part.time, "unexplained") + part.deadlocked;
}

// A GPU works through its queue while the trainer waits, and that part of a wait is no loss. In
// lockstep, the agent counts what is left on each of the GPUs.
double costly_share(const JobOnNode& part) {
  const double in_lockstep = std::max(part.lockstep_gpus.value_or(0), 1.0);
  double waited = std::max(total_of(part.ranks) + part.checkpointing,
                           in_lockstep * (storage_waits(part) + other_waits(part)));
  // Only the GPUs and the time that were measured can have shown a loss.
  const double users = std::max(in_lockstep, static_cast<double>(part.ranks.size()));
  if (part.gpu_measured > 0) waited *= share(part.gpu_measured, users * seconds_of_rank(part));
  return part.gpu_lost && waited > 0 ? share(*part.gpu_lost, waited) : 1;
}

double stall_ratio_of(double seconds, const JobOnNode& part) {
  return share(seconds, seconds_of_rank(part)) * costly_share(part);
}

double worst_rank_ratio(const JobOnNode& part) {
  return stall_ratio_of(value_in(part.ranks, greatest_of(part.ranks)), part);
}

double costly_ratio(const JobOnNode& part, const char* name) {
  return stall_ratio_of(value_in(part.time, name), part);
}

double checkpoint_ratio(const JobOnNode& part) {
  return std::max(share(part.checkpointing, part.watched) * costly_share(part),
                  costly_ratio(part, "checkpoint"));
}

// The other nodes spend that node's loss in waiting for it, so their time says less.
std::optional<NodeTime> time_of_worst_node(const ClusterContext& context, const JobOnNodes& parts) {
  const auto& [node, worst] = *std::ranges::max_element(parts, {}, [](const auto& entry) {
    return std::pair(!entry.second.time.empty(), lost_seconds(entry.second));
  });
  if (worst.time.empty()) return std::nullopt;
  const double whole = total_of(worst.time);
  NodeTime time{.node = context.facts.name_of(node),
                .lost_ratio = share(lost_seconds(worst), whole),
                .other_loss_ratio = share(other_waits(worst) * costly_share(worst), whole),
                .deadlocked_ratio = share(worst.deadlocked, whole),
                .overhead_reason = greatest_of(worst.overhead_verdicts)};
  for (const auto& [name, seconds] : worst.time) time.shares[name] = share(seconds, whole);
  return time;
}

double lower_median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[(values.size() - 1) / 2];
}

// If any node is stalled now, nodes are compared by the recent part, and otherwise by the whole
// window.
void find_worst_rank(const ClusterContext& context, const JobOnNodes& parts, ClusterJob& job) {
  const double threshold = context.rules.threshold;
  const bool stalls_now = std::ranges::any_of(
      parts, [&](const auto& entry) { return is_still_stalled(entry.second, threshold); });
  const auto ratio_of = stalls_now ? recent_stall_ratio : node_stall_ratio;
  const auto& [node, worst] = *std::ranges::max_element(parts, {}, [&](const auto& entry) {
    // Over the whole window, seconds are compared and not shares, so that a node that has just
    // joined cannot stand out by one short wait.
    return ratio_of(entry.second) * (stalls_now ? 1 : seconds_of_rank(entry.second));
  });
  job.hops = worst.hops;
  job.stall_ratio = ratio_of(worst);
  job.worst = {context.facts.name_of(node),
               stalls_now ? worst.recent_rank : greatest_of(worst.ranks),
               stalls_now ? recent_rank_ratio(worst) : worst_rank_ratio(worst),
               greatest_of(worst.reasons), main_source(worst, greatest_of(worst.reasons))};
  job.is_stalled = is_stalled(worst, threshold);

  // Where one rank of each node loads for the rest, most ranks never wait, so nodes are compared.
  std::vector<double> others;
  for (const auto& [other, part] : parts) {
    if (&part != &worst) others.push_back(ratio_of(part));
  }
  job.has_straggler =
      job.is_stalled &&
      (others.empty() ? !job.stalls_by_turns() &&
                            worst_rank_ratio(worst) > kStragglerFactor * job.median_stall_ratio
                      : ratio_of(worst) > kStragglerFactor * lower_median(others));
}

double wait_ratio(const JobOnNode& part) {
  return std::min(
      node_stall_ratio(part) + checkpoint_ratio(part) + stall_ratio_of(other_waits(part), part),
      1.0);
}

// Whether it left one node before it came to another.
bool has_moved(const JobOnNodes& parts) {
  Stay on_all;
  for (const auto& [node, part] : parts)
    on_all = {std::max(on_all.from, part.stay.from), std::min(on_all.until, part.stay.until)};
  return on_all.from > on_all.until;
}

// A node's GPUs have waited only for the nodes that ran beside it, and only while it ran itself.
double gpu_seconds_lost_in_runs(const JobOnNodes& parts) {
  std::map<const JobOnNode*, double> longest_waits;
  for (const auto& [late_node, late] : parts) {
    const double ratio = wait_ratio(late);
    for (const auto& [node, part] : parts) {
      if (!part.stay.overlaps(late.stay)) continue;
      double& longest = longest_waits[&part];
      longest = std::max(longest, ratio * std::min(seconds_of_rank(late), seconds_of_rank(part)));
    }
  }
  double lost = 0;
  for (const auto& [part, seconds] : longest_waits)
    lost += seconds * part->lockstep_gpus.value_or(part->ranks.size());
  return lost;
}

ClusterJob summarise_job(const ClusterContext& context, const std::string& id,
                         const JobOnNodes& parts) {
  ClusterJob job{.id = id, .nodes = parts.size(), .gpu_is_measured = true};
  std::vector<double> ratios;
  std::set<std::string_view> numbers;
  double longest_wait = 0;
  double measured_loss = 0;
  double own_losses = 0;
  double gpus = 0;
  job.is_in_lockstep = false;
  for (const auto& [unused, part] : parts) {
    job.names.add(part.names);
    job.is_in_lockstep |= part.lockstep_gpus.value_or(1) > 0;
    gpus += std::max(part.lockstep_gpus.value_or(0), static_cast<double>(part.ranks.size()));
    own_losses += part.gpu_lost.value_or(
        std::max(total_of(part.ranks) + part.checkpointing, total_of(part.rank_losses)));
    for (const auto& [rank, seconds] : part.ranks) {
      ratios.push_back(stall_ratio_of(seconds, part));
      numbers.insert(rank);
    }
    longest_wait = std::max(longest_wait, wait_ratio(part) * seconds_of_rank(part));
    measured_loss += part.gpu_lost.value_or(0);
    job.gpu_is_measured &= part.gpu_lost.has_value();
    job.checkpoint_ratio = std::max(job.checkpoint_ratio, checkpoint_ratio(part));
  }
  const bool is_moved = has_moved(parts);
  job.ranks = is_moved ? numbers.size() : ratios.size();
  // A GPU that waits for a straggler in a collective looks busy, so no agent counts it as lost.
  job.gpu_lost_seconds =
      std::max(measured_loss, is_moved ? gpu_seconds_lost_in_runs(parts) : longest_wait * gpus);
  if (!job.is_in_lockstep && job.ranks > 1) job.gpu_lost_seconds = own_losses;
  job.median_stall_ratio = lower_median(std::move(ratios));
  job.time = time_of_worst_node(context, parts);
  find_worst_rank(context, parts, job);
  return job;
}

}  // namespace

double seconds_of_rank(const JobOnNode& part) {
  return std::max(total_of(part.time),
                  ratio(part.watched, std::max<std::size_t>(part.ranks.size(), 1)));
}

double recent_rank_ratio(const JobOnNode& part) {
  return std::min(part.recent_stall_ratio, 1.0) * costly_share(part);
}

double lost_seconds(const JobOnNode& part) {
  if (part.time.empty()) return node_stall_ratio(part) * seconds_of_rank(part);
  return (storage_waits(part) + other_waits(part)) * costly_share(part);
}

// Where one node did not hang there, the others only waited for it, and its own loss tells why.
void note_deadlocks(JobOnNodes& parts) {
  const std::string reason(info(Reason::in_collective).name);
  double shortest = std::numeric_limits<double>::infinity();
  for (const auto& [node, part] : parts) {
    const double lost = value_in(part.rank_losses, greatest_of(part.rank_losses));
    shortest =
        std::min(shortest, lost * share(value_in(part.losses, reason), total_of(part.losses)));
  }
  for (auto& [node, part] : parts)
    part.deadlocked = std::min(shortest, value_in(part.time, "other_ranks"));
}

std::string greatest_of(const std::map<std::string, double>& seconds) {
  const auto most =
      std::ranges::max_element(seconds, {}, [](const auto& entry) { return entry.second; });
  return most == seconds.end() ? "" : most->first;
}

double node_stall_ratio(const JobOnNode& part) {
  return std::max(worst_rank_ratio(part), costly_ratio(part, "input"));
}

double recent_stall_ratio(const JobOnNode& part) {
  return std::max(recent_rank_ratio(part),
                  std::min(part.recent_input_ratio, 1.0) * costly_share(part));
}

bool is_still_stalled(const JobOnNode& part, double threshold) {
  return recent_stall_ratio(part) >= threshold;
}

bool is_stalled(const JobOnNode& part, double threshold) {
  return node_stall_ratio(part) >= threshold || is_still_stalled(part, threshold);
}

std::vector<ClusterJob> rank_jobs(const ClusterContext& context) {
  std::vector<ClusterJob> jobs;
  jobs.reserve(context.facts.jobs.size());
  for (const auto& [id, parts] : context.facts.jobs)
    jobs.push_back(summarise_job(context, id, parts));
  std::ranges::stable_sort(jobs, std::greater(), &ClusterJob::gpu_lost_seconds);
  return jobs;
}

}  // namespace whystall
