// The CPU time that the BPF programs take, as bpf/lib/meter.h counts it.
#pragma once

#include "whystall/abi.h"

// What a program's time is spent on. The agent can do without each of these but the last.
enum ws_expense {
  WS_EXPENSE_STAGES,       // of packets through the host
  WS_EXPENSE_BURSTS,       // on interfaces
  WS_EXPENSE_DISKS,        // each block request
  WS_EXPENSE_CONNECTIONS,  // each packet of the jobs' connections
  WS_EXPENSE_SCHEDULER,    // each switch and wake-up
  WS_EXPENSE_OTHER,
  WS_EXPENSES,
};

// CPUs past this number share the meters of the first.
enum { WS_METERS = 256 };

// One CPU's, on a cache line of its own.
struct ws_meter {
  __s64 runs_until_timed;
  __u64 spent_ns[WS_EXPENSES];
  __u64 unused;
} __attribute__((aligned(64)));
WS_ASSERT_SIZE(struct ws_meter, 64);
