// The stall model.
//
// A stall is a sleep of the trainer that a worker or a relay ends, the trainer's wait for a CPU in
// that hand-off, and its own waits for input. The waker decides, not the system call. Each stall is
// divided by what the worker that ended it was doing meanwhile, since batches arrive in order and
// one slow worker holds up the rest. Work outside a stall is never charged: prefetch hid it.
#pragma once

#include <functional>

#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

// Hears the ledger as it stands after each of the trainer's slices.
using AfterSlice = std::function<void(Span, const Ledger&)>;

Ledger account(const Tracker& tracker, const Rank& rank, Span tick, const NodeCounters& counters,
               const AfterSlice& after_slice = {});

}  // namespace whystall
