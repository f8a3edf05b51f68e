#include "host/slurm_jobs.h"

#include <algorithm>

#include "base/maps.h"
#include "frame/identity.h"

namespace whystall {
namespace {

constexpr std::size_t kMostSlurmJobsKept = 256;
constexpr std::size_t kMostSlurmAncestors = 32;
constexpr std::size_t kMostOfAScriptRead = 8;

std::map<std::string, std::string> job_variables_of(const ProcessFacts& facts) {
  auto variables = facts.environment;
  std::erase_if(variables, [](const auto& one) { return !is_slurm_job_variable(one.first); });
  return variables;
}

}  // namespace

// The search ends at slurmstepd, which starts every step. Only root's is believed.
void SlurmJobs::learn_from_ancestors(Pid pid, Known& job, InvocationReader& invocations) const {
  std::vector<Pid> lineage;
  for (; pid > 1 && lineage.size() < kMostSlurmAncestors; pid = parent_of(pid, directories_))
    lineage.push_back(pid);
  const auto invoked = invocations.read(lineage);
  for (const Pid ancestor : lineage) {
    const ProcessFacts* facts = find_in(invoked, ancestor);
    if (!facts || !facts->environment.contains("SLURM_JOB_ID")) continue;
    if (facts->command == kSlurmStepDaemon) {
      if (real_user_of(ancestor, directories_) != 0) continue;
      job.number = facts->environment.at("SLURM_JOB_ID");
      return;
    }
    job.variables = job_variables_of(*facts);
  }
}

// Under `srun env -i`, no ancestor has the variables. Only the job's first node has its script.
void SlurmJobs::learn_from_script(const CgroupPaths& of_step, Known& job,
                                  InvocationReader& invocations) const {
  const std::size_t step = of_step.memory.find("/step_");
  if (step == std::string::npos) return;
  auto pids =
      cgroups_.members(of_step.memory.substr(0, step) + "/step_batch").value_or(std::vector<Pid>());
  pids.resize(std::min(pids.size(), kMostOfAScriptRead));
  for (const auto& [pid, facts] : invocations.read(pids)) {
    if (facts.command != kSlurmStepDaemon && facts.environment.contains("SLURM_JOB_ID"))
      job.variables = job_variables_of(facts);
  }
}

void SlurmJobs::complete(Pid pid, ProcessFacts& facts, InvocationReader& invocations) {
  const CgroupIdentity cgroup = identify_cgroups(facts.cgroups);
  const bool lacks_number = cgroup.slurm_job.empty();
  const bool lacks_variables = !facts.environment.contains("SLURM_JOB_ID");
  facts.slurm_job.reset();
  if (!cgroup.is_slurms() || (!lacks_number && !lacks_variables)) return;

  if (jobs_.size() >= kMostSlurmJobsKept) jobs_.clear();
  Known& job = jobs_[cgroup.slurm_job + cgroup.slurm_unique_id];
  if ((lacks_number && !job.number) || (lacks_variables && job.variables.empty()))
    learn_from_ancestors(pid, job, invocations);
  if (lacks_variables && job.variables.empty()) learn_from_script(facts.cgroups, job, invocations);
  if (lacks_number) facts.slurm_job = job.number;
  if (lacks_variables) facts.environment.insert(job.variables.begin(), job.variables.end());
}

}  // namespace whystall
