// What the agent's probes of one target have found since they were last asked.
#pragma once

#include <compare>

#include "path/model/path.h"

namespace whystall {

// `previous` tells ECMP paths apart at a hop where they meet again.
struct HopKey {
  int ttl = 0;
  std::string address;
  std::string previous;

  auto operator<=>(const HopKey&) const = default;
};

struct HopCounts {
  Losses losses;
  Nanos round_trips = 0;
};

struct PathUpdate {
  std::string target;  // as it was configured
  bool up = false;
  std::map<HopKey, HopCounts> hops;
  std::uint64_t route_changes = 0;
  std::vector<PathFinding> findings;  // all that hold now
};

}  // namespace whystall
