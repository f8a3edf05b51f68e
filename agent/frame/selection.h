#pragma once

#include <string>
#include <vector>

#include "base/fields.h"
#include "frame/ids.h"

namespace whystall {

// What --pid, --job and --cgroup chose.
struct Selection {
  std::vector<Pid> pids;
  std::vector<std::string> jobs;
  std::vector<std::string> cgroups;

  bool empty() const { return pids.empty() && jobs.empty() && cgroups.empty(); }
};
FIELDS(Selection, 3, Stored<&T::pids>, Stored<&T::jobs>, Stored<&T::cgroups>)

}  // namespace whystall
