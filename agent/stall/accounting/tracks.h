#pragma once

#include <vector>

#include "stall/model/thread_track.h"
#include "stall/period.h"
#include "stall/track/tracker.h"

namespace whystall {

// Adds a track for each thread with a role to a tick that has been accounted. The pieces of a
// trainer's stall add up to what the report says.
void add_tracks(const Tracker& tracker, const Job& job, Period& tick);

}  // namespace whystall
