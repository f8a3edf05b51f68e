// What Slurm has given a process's step on this node, by the variables that Slurm sets.
#pragma once

#include "frame/tasks.h"

namespace whystall {

// A count of CPUs is 0 where it is not known.
struct Allocation {
  std::optional<std::uint32_t> step;  // none in the batch script itself
  std::uint32_t tasks = 1;            // 0 where the step's variables have been cleaned away
  std::uint32_t step_cpus = 0;
  std::uint32_t job_cpus = 0;
  std::uint32_t bound_cpus = 0;  // to which srun has bound each task
};
FIELDS(Allocation, 5, Stored<&T::step>, Stored<&T::tasks>, Stored<&T::step_cpus>,
       Stored<&T::job_cpus>, Stored<&T::bound_cpus>)

std::optional<Allocation> allocation_of(const ProcessFacts& facts);

}  // namespace whystall
