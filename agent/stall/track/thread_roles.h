// Finds the trainer and the loader's threads within one rank's process.
//
// The trainer is the thread whose stacks show it taking batches and stepping. With no such stacks
// it is the main thread, unless that idles while another takes batches or forks the workers.
//
// The walk needs no roles to follow a wait. They only say that a wait is for input where no stack
// does, and whose work to report. A worker thread is one that reads input or runs Python, and
// whose wake-ups lead to the trainer. A relay keeps exchanging wake-ups with the workers.
#pragma once

#include "stall/track/job.h"
#include "stall/track/task_table.h"

namespace whystall {

// Given a rank with its worker processes, finds the trainer, the relays and any worker threads
// within its own process.
void assign_thread_roles(Rank& rank, const TaskTable& tasks, Nanos now);

}  // namespace whystall
