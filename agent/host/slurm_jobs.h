#pragma once

#include <map>
#include <string>

#include "host/cgroups.h"
#include "host/invocation.h"

namespace whystall {

// Finds in a process's ancestors, or else in its job's script, what it does not say of its Slurm
// job. Its environment may have been cleaned, as by `apptainer --cleanenv`, and from Slurm 26.05
// its cgroups have no job number.
class SlurmJobs {
 public:
  explicit SlurmJobs(HostDirectories directories, CgroupLayout cgroups = {})
      : directories_(std::move(directories)), cgroups_(std::move(cgroups)) {}

  // `facts` has its environment and its cgroups.
  void complete(Pid pid, ProcessFacts& facts, InvocationReader& invocations);

 private:
  struct Known {
    std::optional<std::string> number;
    std::map<std::string, std::string> variables;
  };

  void learn_from_ancestors(Pid pid, Known& job, InvocationReader& invocations) const;
  void learn_from_script(const CgroupPaths& of_step, Known& job,
                         InvocationReader& invocations) const;

  HostDirectories directories_;
  CgroupLayout cgroups_;
  std::map<std::string, Known> jobs_;  // by the name of the job's cgroup
};

}  // namespace whystall
