// Sorts the watched processes into trainers, workers, launchers and bystanders.
//
// The wake-ups alone cannot do it: an idle worker that waits for its trainer looks just like a
// stalled trainer. So the process tree gives the direction, and each tree is sorted in three steps.
//
// 1. From the leaves up, a child is its owner's worker if it has PyTorch's name for one, or if it
//    runs the owner's code and one of the two keeps waking the other. Another program needs more
//    proof. A child with a rank, a GPU or workers of its own is no worker, and its owner is a
//    launcher unless it trains too.
// 2. Each process whose stacks show training, or that has a GPU or workers that run its code, is a
//    rank, as is a busy one with a rank number that no other has. Failing those, any loader will
//    do. A rank's helpers are no ranks, and the rest of that tree are bystanders from then on.
// 3. In a tree with no such process, the busiest are taken as ranks that read for themselves.
//
// This runs anew for each frame. What must outlast the evidence is kept in Process.
//
// Limit: where rivals leave a job so little CPU that no batch is handed over, a worker can pass for
// a rank. With neither stacks nor a GPU, so can a daemon that the trainer has started.
#pragma once

#include <vector>

#include "stall/track/job.h"
#include "stall/track/process_tree.h"

namespace whystall {

std::vector<Rank> find_ranks(TaskTable& tasks, const ProcessTree& tree, Nanos now);

}  // namespace whystall
