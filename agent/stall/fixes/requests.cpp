#include "stall/fixes/requests.h"

#include <utility>

#include <fmt/format.h>

namespace whystall {
namespace {

bool is_slurms(const JobIdentity& job) { return job.id.starts_with("slurm/"); }

Fix cpus_fix(std::string setting, std::size_t from, std::size_t to, std::string text,
             std::optional<SchedulerRequest> request = {}) {
  return {.setting = std::move(setting),
          .from = static_cast<double>(from),
          .to = static_cast<double>(to),
          .text = std::move(text),
          .request = std::move(request)};
}

// Into how many sets the step's CPUs are cut. Tasks may share one, and a task may hold many ranks.
std::size_t sets_of_cpus(const RankContext& context, const Allocation& allocation) {
  std::set<std::set<std::uint32_t>> masks;
  for (const Pid pid : context.job.ranks_to_judge()) {
    const Placement& other = context.job.ranks.at(pid).placement;
    if (other.allocation.value_or(Allocation()).step == allocation.step) masks.insert(other.cpus);
  }
  const std::size_t would_fit =
      allocation.step_cpus / std::max<std::size_t>(context.rank.placement.cpus.size(), 1);
  return std::max(
      {masks.size(), std::min<std::size_t>(would_fit, allocation.tasks), std::size_t{1}});
}

// The step has CPUs that the rank may not use, so asking for more would gain nothing.
CpuOffer unbinding(const Allocation& allocation, std::size_t now, std::size_t granted) {
  const auto fix_for = [=](std::size_t cpus) {
    if (allocation.bound_cpus == now) {
      return cpus_fix(
          "cpu_bind", now, cpus,
          fmt::format("run srun with --cpu-bind=none, for all its {} CPUs in place of {}", cpus,
                      now),
          {{"--cpu-bind", "none"}});
    }
    return cpus_fix("cpu_bind", now, cpus,
                    fmt::format("take out the taskset, numactl or mpirun --bind-to that holds it "
                                "to {} of the {} CPUs that Slurm gave it",
                                now, cpus));
  };
  return {granted, true, fix_for};
}

CpuOffer slurm_offer(const RankContext& context, std::size_t now, std::size_t on_node) {
  const Allocation allocation = context.rank.placement.allocation.value_or(Allocation());
  const std::size_t sets = sets_of_cpus(context, allocation);
  if (const std::size_t granted = std::min<std::size_t>(allocation.step_cpus, on_node) / sets;
      granted > now)
    return unbinding(allocation, now, granted);

  // Where each rank has CPUs of its own, each is a task.
  const auto ranks = std::ranges::count_if(context.job.ranks, [&](const auto& entry) {
    return entry.second.placement.allocation.value_or(Allocation()).step == allocation.step;
  });
  const std::size_t tasks =
      allocation.tasks == 0 && std::cmp_equal(ranks, sets) ? sets : allocation.tasks;
  const auto fix_for = [=](std::size_t cpus) {
    if (tasks == 0) {
      return cpus_fix("cpus", now, cpus,
                      fmt::format("raise --cpus-per-task, for {} CPUs in place of {}", cpus, now));
    }
    const std::size_t for_task = (cpus * sets + tasks - 1) / tasks;
    // From Slurm 22.05, srun does not take that flag over from sbatch.
    const std::string_view how = !allocation.step                          ? "submit it with"
                                 : for_task * tasks <= allocation.job_cpus ? "run srun with"
                                                                           : "give sbatch and srun";
    return cpus_fix(
        "cpus", now, cpus,
        fmt::format("{} --cpus-per-task={}, for {} CPUs in place of {}", how, for_task, cpus, now),
        {{"--cpus-per-task", std::to_string(for_task)}});
  };
  return {on_node / sets, false, fix_for};
}

}  // namespace

Scheduler scheduler_of(const std::string& cgroup, const JobIdentity& job) {
  const CgroupIdentity named = identify_cgroups({.cpu = cgroup});
  // Where Slurm runs in pods, they are the operator's.
  if (is_slurms(job))
    return named.slurm_job.empty() && named.slurm_unique_id.empty() ? Scheduler::none
                                                                    : Scheduler::slurm;
  return named.pod_uid.empty() ? Scheduler::none : Scheduler::kubernetes;
}

// The others lie under their class.
bool is_guaranteed_pod(const RankContext& context) {
  const std::string& cgroup = context.rank.placement.trainers_cgroups.cpu;
  return scheduler_of(cgroup, context.job.identity) == Scheduler::kubernetes &&
         cgroup.find("burstable") == std::string::npos &&
         cgroup.find("besteffort") == std::string::npos;
}

CpuOffer way_to_more_cpus(const RankContext& context) {
  const std::size_t now = context.rank.placement.cpus.size();
  const std::size_t on_node = context.period.node.cpu_busy.size();
  if (is_slurms(context.job.identity)) return slurm_offer(context, now, on_node);
  const auto fix_for = [now, is_pods = is_guaranteed_pod(context)](std::size_t cpus) {
    if (!is_pods)
      return cpus_fix("cpus", now, cpus,
                      fmt::format("give the job {} CPUs in place of {}", cpus, now));
    return cpus_fix(
        "cpus", now, cpus,
        fmt::format("set resources.limits.cpu, and the request with it, to {} in place of {}", cpus,
                    now),
        {{"resources.limits.cpu", std::to_string(cpus)}});
  };
  return {on_node, false, fix_for};
}

std::string_view how_to_get_own_cpus(const RankContext& context) {
  if (is_slurms(context.job.identity)) return "keep other jobs off the node with --exclusive";
  if (scheduler_of(context.rank.placement.trainers_cgroups.cpu, context.job.identity) ==
      Scheduler::kubernetes)
    return "raise resources.requests.cpu, by which pods share the CPUs";
  return "give the job CPUs of its own with a cpuset";
}

}  // namespace whystall
