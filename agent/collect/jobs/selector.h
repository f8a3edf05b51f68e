#pragma once

#include <set>

#include "config/settings.h"
#include "host/cgroups.h"
#include "host/invocation.h"

namespace whystall {

// What one search for a selection has found.
struct Found {
  std::set<Pid> processes;
  Result<> all_matched;  // names the first selector that matches nothing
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

  // Names the first selector that matches nothing now.
  Result<> check_pids() const;
  Result<> check_all(InvocationReader& invocations) const {
    return search(invocations).all_matched;
  }

  // Past the deadline, what it has found is incomplete.
  Found search(InvocationReader& invocations, Nanos deadline = kAllTime.end) const;
  // For a later search. By then a number may be another process's.
  void forget_pids() { selection_.pids.clear(); }
  Nanos search_interval() const;

  // Jobs and cgroups are looked at again now and then, since processes join them.
  std::set<Pid> find(Nanos now, InvocationReader& invocations);
  // Returns those of `watched` that the cgroups which are no longer listed had brought in.
  std::set<Pid> select_cgroups(std::vector<std::string> directories, const std::set<Pid>& watched);
  bool selects_nothing() const { return selection_.empty(); }

  // Those of `pids` that are roots, or descend from one.
  std::set<Pid> descendants_among(std::set<Pid> pids, const std::set<Pid>& roots) const;

 private:
  std::map<std::string, std::set<Pid>> processes_by_job(InvocationReader& invocations,
                                                        Nanos deadline) const;

  Selection selection_;
  HostDirectories directories_;
  CgroupLayout cgroups_;
  Nanos next_search_ = 0;
  std::set<Pid> chosen_by_pid_;
};

}  // namespace whystall
