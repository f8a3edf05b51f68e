// Judges whether one rank that makes no progress hangs.
//
// It does not if anything that it waits for is at work on a CPU, a file or a server: that is a
// stall, or a dead mount. Nor does it in a sleep of its own that will end, which is a long step.
// Otherwise it is given some time, which is longer the more the wait could be something else.
#pragma once

#include "stall/period.h"
#include "stall/track/tracker.h"

namespace whystall {

struct Standing {
  const Rank* rank = nullptr;
  Reason place = Reason::elsewhere;
  Nanos since = 0;
  bool is_lower_bound = false;
  Nanos patience = 0;
  // As a step or a suspension, so it counts only if other ranks wait for it.
  bool may_be_meant = false;
  // It sleeps by the clock, or waits for a process whose work is not seen.
  bool may_end_by_itself = false;
};

// Absent if the rank moves or works. `latest` is the last tick.
std::optional<Standing> judge_standing(const Tracker& tracker, const Job& job, const Rank& rank,
                                       const Period& latest);

// Whether it has stood for long enough to look at what its threads wait for.
bool needs_inspection(const Thread& trainer, Nanos now);

// What the thread was found to wait for since that time, or null.
const Blocker* blocker_since(const Thread& thread, Nanos time);

// It has no time-out, or one that nobody would wait for.
bool is_endless(const Blocker& blocker);

}  // namespace whystall
