// Stalls that may be none, because of what cannot be seen of a GPU. Each holds only if the job
// would be healthy without the time that is in doubt.
#pragma once

#include "stall/period.h"

namespace whystall {

// A call such as .item() spins until the GPU is done, and within a logger or a loader that looks
// like their work. Only the GPU's activity tells the two apart.
bool may_only_await_gpu(const RankPeriod& rank, double threshold);

// NVML says how much of a second the GPU was idle, but not when. If it idles for other reasons too,
// it may have been busy in the very moments of the stall.
bool may_be_other_idle_time(const RankPeriod& rank, double threshold);

void note_gpu_doubts(const RankPeriod& rank, double threshold, std::vector<std::string>& notes);

}  // namespace whystall
