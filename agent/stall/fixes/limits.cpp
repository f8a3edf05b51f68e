#include "stall/fixes/limits.h"

#include <fmt/format.h>

#include <cmath>

#include "base/maps.h"
#include "base/text.h"
#include "stall/fixes/requests.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// Cores or bytes, by cgroup. The order of paths puts the outermost first.
using NestedLimits = std::map<std::string, double>;

double amount_of(const CpuQuota& quota) { return ratio(quota.quota_us, quota.period_us); }
double amount_of(const MemoryGroup& group) { return static_cast<double>(group.limit); }

// Those above the cgroup, its own, and those between it and the rank.
NestedLimits limits_around(const std::string& cgroup, const auto& table,
                           const std::set<std::string>& ranks_cgroups) {
  NestedLimits limits;
  for (const auto& [other, limit] : table) {
    const auto holds = [&, &other = other](const std::string& own) {
      return is_within(own, other);
    };
    if (amount_of(limit) > 0 &&
        (is_within(cgroup, other) ||
         (is_within(other, cgroup) && std::ranges::any_of(ranks_cgroups, holds))))
      limits[other] = amount_of(limit);
  }
  return limits;
}

NestedLimits quotas_around(const RankContext& context, const std::string& cgroup) {
  return limits_around(cgroup, context.period.node.cpu_quotas, context.rank.placement.cpu_cgroups);
}

NestedLimits memory_limits_around(const RankContext& context, const std::string& cgroup) {
  return limits_around(cgroup, context.period.node.memory_groups,
                       context.rank.placement.memory_cgroups);
}

std::string container_or(const std::string& blamed, const NestedLimits& limits,
                         const std::string& trainers_cgroup, const JobIdentity& job) {
  std::string innermost = blamed;
  if (scheduler_of(blamed, job) != Scheduler::kubernetes || !limits.contains(blamed)) return blamed;
  for (const auto& [cgroup, limit] : limits) {
    if (is_within(cgroup, blamed) && is_within(trainers_cgroup, cgroup)) innermost = cgroup;
  }
  return innermost;
}

// An outer limit keeps what it had beyond this one, which is for the pod's other containers.
NestedLimits raised(NestedLimits limits, const std::string& cgroup, double wanted) {
  const double present = value_in(limits, cgroup);
  std::erase_if(limits, [&](const auto& entry) { return entry.second >= wanted; });
  for (auto& [other, limit] : limits) limit = wanted + std::max(limit - present, 0.0);
  return limits;
}

// Each pod or step has limits of its own, and the job is only cured once all have been raised.
NestedLimits raised_for_job(const RankContext& context, Reason reason, double wanted) {
  const bool is_quota = reason == Reason::cpu_quota;
  NestedLimits all;
  for (const auto& [pid, rank] : context.job.ranks) {
    if (!context.job.runs(pid) || rank.lost() <= 0) continue;
    const RankContext own{context.period, context.job, rank, context.nearby};
    const std::string blamed = rank.lost_by_reason().contains(reason)
                                   ? main_blame(rank, reason).subject
                               : is_quota ? ""
                                          : weigh_memory(own).cgroup;
    const std::string cgroup =
        is_quota ? quota_to_raise(own, blamed) : memory_limit_to_raise(own, blamed);
    const NestedLimits limits =
        is_quota ? quotas_around(own, cgroup) : memory_limits_around(own, cgroup);
    if (!limits.contains(cgroup)) continue;
    for (const auto& [other, limit] : raised(limits, cgroup, wanted))
      all[other] = std::max(all[other], limit);
  }
  return all;
}

std::string writing(const std::string& value, const std::string& file) {
  return fmt::format("echo '{}' > {}", value, shell_word(file));
}

std::string quota_command(const RankContext& context, double cores) {
  std::vector<std::string> steps;
  for (const auto& [cgroup, wanted] : raised_for_job(context, Reason::cpu_quota, cores)) {
    const CpuQuota& quota = context.period.node.cpu_quotas.at(cgroup);
    const double microseconds = wanted * static_cast<double>(quota.period_us);
    steps.push_back(writing(quota.v2 ? fmt::format("{:.0f} {}", microseconds, quota.period_us)
                                     : fmt::format("{:.0f}", microseconds),
                            quota.file));
  }
  return fmt::format("{}", fmt::join(steps, " && "));
}

std::string second_limits_file(const MemoryGroup& group) {
  return group.file.substr(0, group.file.rfind('/') + 1) +
         (group.file.ends_with("memory.max")    ? "memory.high"
          : group.file.ends_with("memory.high") ? "memory.max"
                                                : "memory.memsw.limit_in_bytes");
}

std::string memory_command(const RankContext& context, double bytes) {
  const auto in_mebibytes = [](double amount) {
    return fmt::format("{:.0f}M", std::ceil(amount / kBytesInMebibyte));
  };
  std::vector<std::string> steps;
  for (const auto& [cgroup, wanted] : raised_for_job(context, Reason::memory_pressure, bytes)) {
    const MemoryGroup& group = context.period.node.memory_groups.at(cgroup);
    if (const auto second = static_cast<double>(group.second_limit.value_or(0));
        second > 0 && second < wanted) {
      steps.push_back(writing(in_mebibytes(wanted + std::max(second - amount_of(group), 0.0)),
                              second_limits_file(group)));
    }
    steps.push_back(writing(in_mebibytes(wanted), group.file));
  }
  return fmt::format("{}", fmt::join(steps, " && "));
}

// The limit may be that of a sidecar or a daemon that the trainer waits for.
void ask_for_pod(const RankContext& context, const std::string& cgroup, SchedulerRequest request,
                 Fix& fix) {
  const CgroupPaths& trainers = context.rank.placement.trainers_cgroups;
  if (!is_within(trainers.cpu, cgroup) && !is_within(trainers.memory, cgroup)) {
    fix.text = fmt::format("set {} to {} in the container that it waits for, not in its own",
                           request.name, request.value);
    return;
  }
  const std::string& container = context.job.identity.pod.container;
  const bool is_of_container = !identify_cgroups({.cpu = cgroup}).container_id.empty();
  fix.text = fmt::format(
      "set {}{}{} to {}",
      !is_of_container    ? "the pod's own "
      : container.empty() ? "the container's "
                          : "container " + container + "'s ",
      request.name, is_guaranteed_pod(context) ? ", and the request with it," : "", request.value);
  fix.request = std::move(request);
}

// A step may have been given less than its job.
void ask_slurm_for_memory(const RankContext& context, const std::string& cgroup, double bytes,
                          Fix& fix) {
  const NestedLimits limits = memory_limits_around(context, cgroup);
  double of_job = 0;
  double least = bytes;
  for (const auto& [other, limit] : limits) {
    if (scheduler_of(other, context.job.identity) != Scheduler::slurm) continue;
    of_job = std::max(of_job, limit);
    least = std::min(least, limit);
  }
  fix.request = {"--mem", fmt::format("{:.0f}M", bytes / kBytesInMebibyte)};
  fix.text = fmt::format("{} --mem={}",
                         least >= of_job   ? "submit it with"
                         : of_job >= bytes ? "run srun with"
                                           : "give sbatch and srun",
                         fix.request->value);
}

}  // namespace

std::string quota_to_raise(const RankContext& context, const std::string& blamed) {
  return container_or(blamed, quotas_around(context, blamed),
                      context.rank.placement.trainers_cgroups.cpu, context.job.identity);
}

std::string memory_limit_to_raise(const RankContext& context, const std::string& blamed) {
  return container_or(blamed, memory_limits_around(context, blamed),
                      context.rank.placement.trainers_cgroups.memory, context.job.identity);
}

// The limits above a scheduler's own, such as that of all pods, guard the node.
double room_for_memory(const RankContext& context, const std::string& cgroup) {
  constexpr double kLeftToJobs = 0.9;
  const auto on_node = value_in(context.period.node.memory_groups, cgroup).on_node;
  double room = on_node ? static_cast<double>(*on_node) : std::numeric_limits<double>::infinity();
  const auto is_jobs = [&](const std::string& one) {
    return scheduler_of(one, context.job.identity) != Scheduler::none;
  };
  for (const auto& [other, limit] : memory_limits_around(context, cgroup)) {
    if (is_jobs(cgroup) && !is_jobs(other)) room = std::min(room, limit);
  }
  return kLeftToJobs * room;
}

Fix quota_fix(const RankContext& context, const std::string& cgroup, double cores) {
  const double present = amount_of(value_in(context.period.node.cpu_quotas, cgroup));
  const bool is_pods = scheduler_of(cgroup, context.job.identity) == Scheduler::kubernetes;
  // More than it has CPUs could not be used, and a pod that asks for it may never be placed.
  if (const auto cpus = static_cast<double>(context.rank.placement.cpus.size());
      is_pods && cpus > present)
    cores = std::min(cores, cpus);
  Fix fix{.setting = "cpu_quota",
          .from = present,
          .to = cores,
          .text = fmt::format("raise the CPU quota to {:.3g} cores", cores),
          .command = quota_command(context, cores)};
  if (is_pods)
    ask_for_pod(context, cgroup, {"resources.limits.cpu", fmt::format("{:.0f}m", 1000 * cores)},
                fix);
  return fix;
}

Fix memory_fix(const RankContext& context, const std::string& cgroup, std::uint64_t mebibytes) {
  const double bytes = static_cast<double>(mebibytes) * kBytesInMebibyte;
  Fix fix{.setting = "memory_limit",
          .from = amount_of(value_in(context.period.node.memory_groups, cgroup)),
          .to = bytes,
          .text = fmt::format("raise the memory limit to {} MiB", mebibytes),
          .command = memory_command(context, bytes)};
  const Scheduler scheduler = scheduler_of(cgroup, context.job.identity);
  if (scheduler == Scheduler::slurm) ask_slurm_for_memory(context, cgroup, bytes, fix);
  if (scheduler == Scheduler::kubernetes)
    ask_for_pod(context, cgroup, {"resources.limits.memory", fmt::format("{}Mi", mebibytes)}, fix);
  return fix;
}

}  // namespace whystall
