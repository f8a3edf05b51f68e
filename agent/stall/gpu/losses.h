// From a trainer's waits to what its GPU lost. A GPU works through its queue while its trainer
// waits, so only the waiting that goes with idle time is a loss.
//
// In each tick, the loss is the trainer's wait or its GPU's idle time, whichever is less, and every
// reason's charge shrinks in proportion. In the job's GPU totals, the GPUs of ranks in lockstep
// each lose what those lose together.
//
// Limits: where activity is not known, or another job shares the GPU, the whole wait counts as
// lost. Within a tick, idle time for other reasons can pass for a stall's.
#pragma once

#include "stall/gpu/timeline.h"
#include "stall/period.h"
#include "stall/track/job.h"

namespace whystall {

struct GpuContext {
  const GpuTimeline& timeline;
  const GpuSide& counters;
  Span tick;
};

// Once each rank has its charges: adds the trainers' copies, and fills in the losses.
void weigh_gpu_losses(const GpuContext& context, const Job& job, JobPeriod& period);

// Once the ranks in lockstep have been taken together: fills in the job's GPU totals.
void add_up_gpus(const Job& job, JobPeriod& period);

}  // namespace whystall
