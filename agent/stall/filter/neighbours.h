#pragma once

#include <set>

#include "stall/filter/belongings.h"
#include "stall/period.h"

namespace whystall {

// It keeps the part that the job's own path has too, since a limit there counts both.
std::string unnamed_cgroup(std::string path, const Belongings& own);

// The others who use a job's disks and CPUs. What they use is always shown, since the verdict needs
// it. Their names and cgroups are shown only once they have been the cause of a loss.
class Neighbours {
 public:
  // Of a period whose neighbours have their names.
  void note_blamed(const Period& period);
  void conceal(const Belongings& own, NodeCounters& node) const;

 private:
  void note_on_disk(DeviceId disk, const NodeCounters& node);

  std::set<IoUserKey> owners_;
  std::set<IoUserKey> submitters_;
  std::set<Pid> rivals_;
};

}  // namespace whystall
