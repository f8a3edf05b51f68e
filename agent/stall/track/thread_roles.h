// Finds the trainer, the relays and the worker threads within one rank's process.
//
// Names are used where PyTorch or DALI set them. Otherwise a relay is a thread that exchanges
// wake-ups with the workers, and a worker thread is one that reads input and wakes the trainer,
// directly or through one relay. The trainer is the main thread, unless that idles while another
// forks the workers.
//
// Limits: an unnamed loader thread that reads nothing, as from a mapping that is wholly cached, is
// not found. Call sites are learnt only from waits that a task ends, so nothing is learnt about a
// place where the trainer always times out.
#pragma once

#include "stall/track/job.h"
#include "stall/track/task_table.h"

namespace whystall {

// Given a rank with its worker processes, finds the trainer, the relays and any worker threads
// within its own process.
void assign_thread_roles(Rank& rank, TaskTable& tasks, Nanos now);

// Notes who ended the trainer's wait at each call site, so that a wait which nobody has ended yet
// can be told from one for a GPU or for other ranks.
void learn_call_sites(const Rank& rank, const Slice& slice, Thread& trainer);

}  // namespace whystall
