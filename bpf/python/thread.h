// What python/sampling.h keeps for each watched thread.
#pragma once

#include "lib/kernel.h"

enum { PLACE_SETS = 8, RECENT_PASSES = 16 };

struct python_thread {
  __u32 serial;  // of the interpreter that the rest is about

  bool is_trainer;  // as of its last switch

  __u32 searches;
  __u64 state;  // its PyThreadState, or 0
  __u64 search_after_ns;

  // See python/budget.h.
  __u64 switches_paid_until_ns, clock_paid_until_ns, passes_paid_until_ns, wakes_paid_until_ns;
  __u64 forgot_places_ns, times_forgotten;
  __u64 walked_places[PLACE_SETS];

  struct pass {
    __u32 place, time;
  } passes[RECENT_PASSES];

  __u64 ran_at_sample_ns;  // its CPU time at its last sample from the clock
};
