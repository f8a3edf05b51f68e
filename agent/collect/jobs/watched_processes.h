#pragma once

#include <set>

#include "base/shares.h"
#include "frame/frame.h"
#include "frame/owner.h"
#include "host/cgroups.h"
#include "host/slurm_jobs.h"
#include "host/user_names.h"

namespace whystall {

// Keeps the facts about watched processes, and puts those that changed in the frame.
class WatchedProcesses {
 public:
  WatchedProcesses(HostDirectories directories, CgroupLayout layout)
      : directories_(std::move(directories)),
        layout_(std::move(layout)),
        slurm_jobs_(directories_, layout_) {}

  void collect(const std::set<Pid>& gpu_holders, InvocationReader& invocations, Frame& frame);

  std::set<Pid> watched() const;  // without outsiders
  std::set<Pid> watched_of(const Owner& owner) const;
  // Whose share each process draws on.
  const std::map<Pid, Claimant>& claimants() const { return claimants_; }
  std::vector<CgroupPaths> cgroups() const;
  MountNamespace mount_namespace_of(Pid pid) const;
  std::set<MountNamespace> mount_namespaces() const;

 private:
  struct Known {
    Nanos started = 0;
    std::uint32_t exec_count = 0;
    bool has_invocation = false;
    bool is_outsider = false;
    Nanos next_refresh = 0;
    Nanos next_cgroups = 0;
    ProcessFacts facts;
  };

  void refresh_placement(Pid pid, bool with_cgroups, ProcessFacts& facts);
  Claimant claimant_of(const ThreadSample& leader, const ProcessFacts& facts) const;

  HostDirectories directories_;
  CgroupLayout layout_;
  SlurmJobs slurm_jobs_;
  UserNames user_names_;
  std::map<Pid, Known> known_;
  std::map<Pid, Claimant> claimants_;
  // The kernel gives a namespace's inode to the next one at once, so each gets a number of ours for
  // as long as it is in use, by its inode and its container's cgroups.
  std::map<std::pair<std::uint64_t, std::string>, MountNamespace> mount_namespaces_;
  MountNamespace last_mount_namespace_ = kHostMounts;
};

}  // namespace whystall
