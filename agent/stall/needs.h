// What analysis would like to know next. The caller attaches the hooks and sends the probes.
#pragma once

#include "stall/analyzer.h"

namespace whystall {

// Whether any trainer waits on files enough to pay for the hooks that say more about it.
bool waits_for_io(const Period& tick);

// What to do between one frame and the next.
struct Needs {
  std::map<PeerId, Endpoint> peers_to_probe;
  std::map<Pid, Claimant> outsiders;
  Roles roles;
};
Needs needs_of(const Analyzer& analyzer, double threshold);

// The processes outside the jobs that a trainer waits for enough to follow the wait into them, each
// with such a job.
std::map<Pid, Claimant> outsiders_to_watch(const Period& tick);

// The threads that stalled ranks wait for, the costliest first.
std::vector<Tid> threads_to_follow(const Period& tick, double threshold);

// The few peers behind most of a stall that passive evidence cannot place.
std::map<PeerId, Endpoint> peers_to_probe(const Period& tick, double threshold);

}  // namespace whystall
