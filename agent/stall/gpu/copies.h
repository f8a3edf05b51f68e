// How much of a trainer's time in CUDA calls went on copies to its GPU.
//
// The length of a call does not tell: a copy waits for the kernels before it, and an asynchronous
// one only queues. Kernel launches are too frequent to probe. So the time is the largest of four
// lower bounds, and at most what the trainer waited and the GPU was idle. Two bounds are certain:
// the bytes at the link's speed, and the waiting that the GPU's busy time cannot cover. Two are
// estimates: the staging of pageable memory, and copies that began on a GPU with nothing queued.
//
// Limit: the speeds are assumptions, and the model has met only stand-ins for a GPU.
#pragma once

#include "frame/gpu.h"

namespace whystall {

// Of one tick, in seconds.
struct CopyContext {
  const CudaCounters& calls;
  PcieLink link;
  double busy = 0;
  double idle = 0;
  double stalled = 0;  // for anything else
};

struct CopyTime {
  double seconds = 0;
  double certain = 0;  // the part that needs no estimate
};

CopyTime estimate_copy_time(const CopyContext& context);

// The most seconds that these copies are likely to take. Any more is probably a wait for kernels.
double longest_likely_copy(const CudaCounters& calls, PcieLink link = {});

}  // namespace whystall
