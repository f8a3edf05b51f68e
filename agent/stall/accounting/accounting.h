// The stall model.
//
// A stall is a sleep of the trainer that a worker or a relay ends, the trainer's wait for a CPU in
// that hand-off, and its own waits for input. The waker decides, not the system call. Each stall is
// divided by what the worker that ended it was doing meanwhile, since batches arrive in order and
// one slow worker holds up the rest. Work outside a stall is never charged: prefetch hid it.
//
// A sleep with no waker, because it is still going on or timed out, is a stall if the loader
// usually ends sleeps at that call site. At a new site it is one if it is long and a worker stays
// busy.
//
// Limits: a stall is followed through one shape of loader, which is the trainer, at most one relay
// and a worker. What that worker is found to have done is stretched to cover the whole stall, even
// if it explains only a little of it. A trainer that spins, or waits for a process that is not
// watched, shows no stall.
#pragma once

#include <functional>

#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

// Is called with the ledger as it stands after each of the trainer's slices.
using AfterSlice = std::function<void(Span, const Ledger&)>;

Ledger account(const Tracker& tracker, const Rank& rank, Span tick, const NodeCounters& counters,
               const AfterSlice& after_slice = {});

}  // namespace whystall
