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
