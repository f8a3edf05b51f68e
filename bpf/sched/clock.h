// The time of a fast thread's switches, from the clock that the scheduler has just read.
//
// Reading the monotonic clock is a third of what such a switch costs us. So each CPU does that once
// in a millisecond, to learn how far its run queue's clock is behind. Such times are late by the
// microsecond or so between the two readings, which leaves their differences right.
#pragma once

#include "lib/scratch.h"

enum { OFFSET_LASTS_NS = 1000000 };

struct queue_clock {
  __u64 offset_ns;
  __u64 read_at_ns;  // on the run queue's clock
};
PER_CPU_SCRATCH(queue_clock)

// Both can be left out of a kernel, though no distribution does so.
static __always_inline bool has_queue_clock(const struct task_struct* task) {
  return bpf_core_field_exists(task->se.cfs_rq) &&
         bpf_core_field_exists(task->sched_info.last_queued);
}

// In the hook on switches.
static __always_inline __u64 time_of_switch(const struct task_struct* prev) {
  struct queue_clock* clock = has_queue_clock(prev) ? this_cpus_queue_clock() : NULL;
  if (!clock) return bpf_ktime_get_ns();
  const __u64 now = prev->se.cfs_rq->rq->clock;
  if (now - clock->read_at_ns >= OFFSET_LASTS_NS)
    *clock = (struct queue_clock){bpf_ktime_get_ns() - now, now};
  return now + clock->offset_ns;
}

// How long the task that is about to run has been waiting for this CPU.
static __always_inline __u64 time_in_queue(const struct task_struct* next) {
  if (!has_queue_clock(next)) return 0;
  const __u64 queued = next->sched_info.last_queued, now = next->se.cfs_rq->rq->clock;
  return queued && now > queued ? now - queued : 0;
}
