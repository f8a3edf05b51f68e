// Which job a process belongs to, from its cgroups and its environment.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/fields.h"
#include "frame/tasks.h"

namespace whystall {

struct JobIdentity {
  std::string id;
  std::string hpc_job;
  Pod pod;
  std::optional<std::string> name;   // Slurm's, or that of the pod's controller or of the pod
  std::optional<std::string> owner;  // a user, or a pod's namespace
  std::optional<std::string> alias;  // what squeue shows, where that is not the number: 1_6, 7+1
  std::optional<std::string> realm;  // see frame/owner.h
};
FIELDS(JobIdentity, 3, Stored<&T::id>, Stored<&T::hpc_job>, Stored<&T::pod>, Stored<&T::name>,
       Stored<&T::owner>, Stored<&T::alias>, Stored<&T::realm>)

// The only environment variables that are kept: the rest may hold secrets.
bool is_identity_variable(std::string_view name);
// Those of them that are the same in all of a Slurm job's processes on a node.
bool is_slurm_job_variable(std::string_view name);

// Each is empty if the paths do not name it.
struct CgroupIdentity {
  std::string slurm_job;
  std::string slurm_unique_id;  // from Slurm 26.05, which leaves the job number out
  std::string slurm_step;
  std::string pod_uid;
  std::string container_id;

  bool is_slurms() const { return !slurm_job.empty() || !slurm_unique_id.empty(); }
};

CgroupIdentity identify_cgroups(const CgroupPaths& paths);

// Empty if neither cgroups nor environment name a job. The caller then uses identify_tree().
std::optional<JobIdentity> identify_job(const ProcessFacts& facts);

// Anyone can set a variable, but a scheduler makes the cgroups.
bool is_vouched_for(const JobIdentity& identity, const ProcessFacts& facts);

inline std::string process_tree_id(Pid top) { return "process/" + std::to_string(top); }
// A job that nothing names goes by its top process. `facts` are those of any of its own.
JobIdentity identify_tree(Pid top, const ProcessFacts& facts);

std::optional<std::uint32_t> rank_number(const ProcessFacts& facts);
// As the launcher that gave it that number says.
std::optional<std::uint32_t> world_size(const ProcessFacts& facts);

// Whether a training launcher gave the process a rank. Slurm numbers every task, whatever it runs.
bool is_launched_as_rank(const ProcessFacts& facts);

}  // namespace whystall
