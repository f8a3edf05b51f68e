#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/shares.h"
#include "base/time.h"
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

// PIDs and jobs' names are used again, so this says who is meant, where the agent knows.
struct Meaning {
  std::map<Pid, Nanos> started;
  std::map<std::string, UserId> users;           // by a job's name
  std::optional<std::vector<std::string>> jobs;  // by exact names, in place of the selection's
};
FIELDS(Meaning, 2, Stored<&T::started>, Stored<&T::users>, Stored<&T::jobs>)

}  // namespace whystall
