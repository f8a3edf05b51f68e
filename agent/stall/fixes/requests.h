// More CPUs, in the words of the job's scheduler. Its owner can change a request, but no cgroup.
#pragma once

#include <functional>

#include "stall/verdict/evidence.h"

namespace whystall {

enum class Scheduler : std::uint8_t { none, slurm, kubernetes };

// The job's scheduler, if the cgroup is one that it has made for a job.
Scheduler scheduler_of(const std::string& cgroup, const JobIdentity& job);

// Such a pod's requests equal its limits, and only it is given CPUs of its own.
bool is_guaranteed_pod(const RankContext& context);

// One way to get a rank more CPUs.
struct CpuOffer {
  std::size_t most = 0;  // that it can have in all
  bool is_all_or_none = false;
  std::function<Fix(std::size_t cpus)> fix_for;
};

CpuOffer way_to_more_cpus(const RankContext& context);

// "give the job CPUs of its own with a cpuset"
std::string_view how_to_get_own_cpus(const RankContext& context);

}  // namespace whystall
