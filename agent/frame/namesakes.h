// Whose a job's name is, when processes of several users have it.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frame/tasks.h"

namespace whystall {

struct NameClaim {
  std::string name;
  const ThreadSample* leader = nullptr;
  const ProcessFacts* facts = nullptr;
};

// A name that is not in `owners` belongs to the user who had it first, unless cgroups say
// otherwise. Returns the processes that have another user's name with no cgroup to vouch for it, as
// those of a second run on the default port do.
std::set<Pid> find_namesakes(std::vector<NameClaim> claims,
                             std::map<std::string, UserId> owners = {});

}  // namespace whystall
