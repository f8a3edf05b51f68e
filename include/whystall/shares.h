// What one job may use of the programs that watch it. The kernel only counts and compares. User
// space maps the table, and sets the limits anew in each tick.
#pragma once

#include "whystall/abi.h"

enum { WS_SHARE_SLOTS = 512 };

enum ws_resource {
  WS_RESOURCE_RECORDS,  // slices and passes
  WS_RESOURCE_FRAMES,   // of Python stacks
  WS_RESOURCE_BIRTHS,   // threads that are followed from their start
  WS_RESOURCES,
};

// Running totals. The threads that matter most may go on after the others have to stop.
struct ws_allowance {
  __u64 spent;
  __u64 limit;
  __u64 limit_for_main;
  __u64 was_refused;
};

// Where a job has too many threads, those of an earlier kind are watched first.
enum ws_worth {
  WS_WORTH_MAIN,  // a trainer, or a process's first thread
  WS_WORTH_ACTIVE,
  WS_WORTH_IDLE,
  WS_WORTHS,
};

struct ws_share {
  struct ws_allowance allowances[WS_RESOURCES];
  __u32 room[WS_WORTHS];
  __u32 threads[WS_WORTHS];  // that the iterator has met in this pass, watched or not
  __u64 dropped;             // waits, passes and births
};
WS_ASSERT_SIZE(struct ws_share, 128);

// In place of a slot, for a process that is to be watched no longer.
enum { WS_RELEASED = WS_SHARE_SLOTS };
