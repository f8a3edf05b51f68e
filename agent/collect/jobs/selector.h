#pragma once

#include <set>

#include "config/settings.h"
#include "frame/owner.h"
#include "host/cgroups.h"
#include "host/invocation.h"
#include "host/user_names.h"

namespace whystall {

// What one search for a selection has found.
struct Found {
  std::set<Pid> processes;
  Result<> all_matched;           // names the first selector that matches nothing, or several jobs
  std::vector<std::string> jobs;  // the selection's, by their exact names
};

// Turns --pid, --job and --cgroup into live processes. Jobs are matched by frame/matching.h, as in
// a recording. A cgroup's members are asked of the kernel instead: that is far cheaper than reading
// the cgroups of every process, and also works in the hierarchies that frames do not keep.
class Selector {
 public:
  Selector(Selection selection, HostDirectories directories, CgroupLayout cgroups)
      : selection_(std::move(selection)),
        directories_(std::move(directories)),
        cgroups_(std::move(cgroups)) {}

  // From now on, it finds and tells of nobody else's processes. `watched` are known to be theirs,
  // though in a user namespace they may have another ID.
  void confine_to(Owner owner, std::set<Pid> watched);

  // These name the first selector that matches nothing now. Settling also ties each name to the job
  // that has it now.
  Result<> check_pids() const;
  Result<> settle(InvocationReader& invocations);

  // Past the deadline, what it has found is incomplete.
  Found search(InvocationReader& invocations, Nanos deadline = kAllTime.end) const;
  // For a later search. By then a number may be another process's, and a name another job's.
  void settle_on(std::vector<std::string> jobs) {
    selection_ = {{}, std::move(jobs), selection_.cgroups};
  }
  Nanos search_interval() const;

  // Jobs and cgroups are looked at again now and then, since processes join them.
  std::set<Pid> find(Nanos now, InvocationReader& invocations);
  // Returns those of `watched` that the cgroups which are no longer listed had brought in.
  std::set<Pid> select_cgroups(std::vector<std::string> directories, const std::set<Pid>& watched);
  bool selects_nothing() const { return selection_.empty(); }

  // Those of `pids` that are roots, or descend from one.
  std::set<Pid> descendants_among(std::set<Pid> pids, const std::set<Pid>& roots) const;

 private:
  using Visit = std::function<void(Pid, ProcessFacts&)>;
  void read_processes(InvocationReader& invocations, Nanos deadline, const Visit& visit) const;

  Selection selection_;
  HostDirectories directories_;
  CgroupLayout cgroups_;
  std::optional<Owner> owner_;
  std::set<Pid> owners_watched_;
  mutable UserNames user_names_;  // to tell namesakes apart in an error
  Nanos next_search_ = 0;
  std::set<Pid> chosen_by_pid_;
};

}  // namespace whystall
