// Counts the programs' own CPU time, by timing one run in many. The kernel's statistics would read
// the clock twice in each run of every program on the node.
#pragma once

#include "lib/kernel.h"
#include "whystall/meter.h"

enum {
  RUNS_FOR_ONE_TIMED = 127,  // a prime, so as not to fall into step with a loop
  // No program can time the kernel's way into it and out again. That takes about this long, and as
  // long as the one reading of the clock that a timed run includes.
  ENTRY_NS = 60,
  LONGEST_RUN_NS = 50000,  // in a longer one the CPU was taken away
};

struct ws_meter meters[WS_METERS];

// Always 0. The verifier does not know that, so it follows a program once and not twice.
__u64 not_timed;

struct metered_run {
  __u64 began_ns;
  __u32 expense;
};

static __always_inline struct ws_meter* this_cpus_meter(void) {
  return &meters[bpf_get_smp_processor_id() % WS_METERS];
}

static __always_inline __u64 begin_run(void) {
  struct ws_meter* meter = this_cpus_meter();
  if (--meter->runs_until_timed > 0) return not_timed;
  meter->runs_until_timed = RUNS_FOR_ONE_TIMED;
  return bpf_ktime_get_ns();
}

static __always_inline void end_run(const struct metered_run* run) {
  if (!run->began_ns) return;
  const __u64 took = bpf_ktime_get_ns() - run->began_ns + ENTRY_NS;
  this_cpus_meter()->spent_ns[run->expense] +=
      (took < LONGEST_RUN_NS ? took : LONGEST_RUN_NS) * RUNS_FOR_ONE_TIMED;
}

// The first line of a program.
#define METERED(expense)           \
  const struct metered_run metered \
      __attribute__((cleanup(end_run), unused)) = {begin_run(), expense}
