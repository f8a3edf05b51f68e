// Sums a thread's time into slices and sends them to user space.
//
// A slice ends after SLICE_NS, and a long wait on a channel gets a slice of its own, so that a
// stall has exact bounds. The rate is therefore bound by threads and time, never by I/O. A job
// that is over its share has its slices run on, so it loses the order of its waits and no time.
#pragma once

#include "sched/ring.h"
#include "sched/shares.h"

enum {
  // A busy thread sends ten records a second, however often it sleeps.
  SLICE_NS = 100000000,
  // Shorter waits are only summed, with no order among them. This caps them at 200 slices a second.
  EXACT_WAIT_NS = 5000000,
  // A slice that has no room for another kind of wait ends early, once it would be this long.
  SHORTEST_SLICE_NS = 1000000,
  // Over its share too, a thread sends a slice of this length, while the ring buffer has room.
  LONGEST_SLICE_NS = 500000000,
  // Once a slice has this many waits, further ones that differ only in their place are summed.
  MOST_WAITS_BY_PLACE = 5,
};

// Global functions are verified once, whatever the number of callers.
__noinline int send_slice(struct thread* thread, __u64 end_ns) {
  if (!thread || end_ns <= thread->slice.start_ns) return 0;
  struct ws_slice* slice = &thread->slice;
  spend(thread, WS_RESOURCE_RECORDS, 1);
  __u64 size =
      __builtin_offsetof(struct ws_slice, waits) + slice->wait_count * sizeof(struct ws_wait);
  barrier_var(size);
  slice->end_ns = end_ns;
  if (size <= sizeof(*slice)) send(slice, size);
  slice->start_ns = end_ns;
  slice->run_ns = 0;
  slice->preempted_ns = 0;
  slice->wait_count = 0;
  return 0;
}

__noinline int end_slice(struct thread* thread, __u64 end_ns) {
  if (!thread || end_ns <= thread->slice.start_ns) return 0;
  const bool is_due = may_spend(thread, WS_RESOURCE_RECORDS, is_main(thread)) ||
                      (end_ns - thread->slice.start_ns >= LONGEST_SLICE_NS && !is_filling());
  return is_due ? send_slice(thread, end_ns) : 0;
}

// Adds one wait that began at `since_ns`.
__noinline int add_wait(struct thread* thread, const struct ws_wait* wait, __u64 since_ns) {
  if (!thread || !wait) return 0;
  struct ws_slice* slice = &thread->slice;
  for (__u32 i = 0; i < WS_SLICE_WAITS && i < slice->wait_count; ++i) {
    struct ws_wait* same = &slice->waits[i];
    if (same->kind != wait->kind || same->who != wait->who || same->marks != wait->marks) continue;
    if (wait->kind == WS_WAIT_UNANSWERED && same->detail != wait->detail) continue;
    if (same->place != wait->place && slice->wait_count < MOST_WAITS_BY_PLACE) continue;
    same->count += wait->count;
    same->slept_ns += wait->slept_ns;
    same->delay_ns += wait->delay_ns;
    if (wait->slept_ns > same->longest_ns) {
      same->longest_ns = wait->slept_ns;
      same->detail = wait->detail;
      same->place = wait->place;
    }
    return 0;
  }
  if (slice->wait_count == WS_SLICE_WAITS) {
    // So short a wait is left unexplained, or threads that take turns at a lock would flood.
    if (since_ns + wait->slept_ns + wait->delay_ns - slice->start_ns < SHORTEST_SLICE_NS) return 0;
    end_slice(thread, since_ns);
  }
  __u64 free = slice->wait_count;
  barrier_var(free);
  if (free >= WS_SLICE_WAITS) {
    count_dropped(thread);
    return 0;
  }
  slice->waits[free] = *wait;
  slice->wait_count = free + 1;
  return 0;
}
