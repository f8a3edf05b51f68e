// PyTorch's workers pass their batches through /dev/shm, and a container has only 64 MiB of it.
#pragma once

#include "stall/fixes/remedies.h"

namespace whystall {

// What a loader with more workers, or with longer queues, would need first. It is empty if its
// batches would fit.
std::string shared_memory_condition(const RankContext& context, const Loader& loader,
                                    const Pipeline& present, const Pipeline& changed);

// For a hang in the loader. A batch that does not fit is dropped, and the trainer waits for ever.
void add_full_shared_memory(const RankContext& context, std::vector<Remedy>& remedies);

}  // namespace whystall
