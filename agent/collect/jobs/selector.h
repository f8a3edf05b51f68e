#pragma once

#include <set>

#include "config/settings.h"
#include "host/cgroups.h"
#include "host/invocation.h"

namespace whystall {

// Turns --pid, --job and --cgroup into live processes. Jobs are matched by frame/matching.h, as in
// a recording. A cgroup's members are asked of the kernel instead: that is far cheaper than reading
// the cgroups of every process, and also works in the hierarchies that frames do not keep.
class Selector {
 public:
  Selector(Selection selection, HostDirectories directories, CgroupLayout cgroups)
      : selection_(std::move(selection)),
        directories_(std::move(directories)),
        cgroups_(std::move(cgroups)) {}

  // Names the first selector that matches nothing now.
  Result<> check_pids() const;
  Result<> check_all(InvocationReader& invocations) const;

  // Jobs and cgroups are looked at again now and then, since processes join them.
  std::set<Pid> find(Nanos now, InvocationReader& invocations);
  // Returns those of `watched` that the cgroups which are no longer listed had brought in.
  std::set<Pid> select_cgroups(std::vector<std::string> directories, const std::set<Pid>& watched);
  bool selects_nothing() const { return selection_.empty(); }

  // Those of `pids` that are roots, or descend from one.
  std::set<Pid> descendants_among(std::set<Pid> pids, const std::set<Pid>& roots) const;

 private:
  std::map<std::string, std::set<Pid>> processes_by_job(InvocationReader& invocations) const;

  Selection selection_;
  HostDirectories directories_;
  CgroupLayout cgroups_;
  Nanos next_search_ = 0;
  std::set<Pid> chosen_by_pid_;
};

}  // namespace whystall
