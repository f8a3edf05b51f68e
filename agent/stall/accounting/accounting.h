// The stall model: it puts all of a trainer's time into the parts of TimePart, and says what each
// loss was spent on.
//
// It asks two questions. What is the trainer doing? Its Python stack says, for its sleeps and its
// running alike. Where that is silent or missing, the threads that the wait passes through say, and
// where it ends (purposes.h). And why does that take so long? The walk says (walk.h). Work that the
// trainer does not wait for is never charged: prefetch hid it.
//
// Limits: outside a loader, a sleep that no task ends is taken for the step unless it polls,
// since a wait for a GPU looks the same. Without stacks, so is all of the trainer's running.
#pragma once

#include <functional>

#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

// Is given each of the trainer's slices, with how that one alone was spent.
using OnSlice = std::function<void(Span, const TimeSplit&)>;

Ledger account(const Tracker& tracker, const Job& job, const Rank& rank, Span tick,
               const NodeCounters& counters, const OnSlice& on_slice = {});

}  // namespace whystall
