// How much of a trainer's time in CUDA calls went on copies to its GPU.
//
// A copy waits for the kernels before it, and an asynchronous one only queues, so the length of a
// call alone says nothing. Launches are too frequent to probe. What is known besides bounds it.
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

// In seconds. Any longer in these calls is more likely a wait for kernels.
double longest_likely_copy(const CudaCounters& calls, PcieLink link = {});

}  // namespace whystall
