// The maps of bpf/block.bpf.c. Devices are in the kernel's encoding: major << 20 | minor.
#pragma once

#include "whystall/histogram.h"

enum ws_block_op { WS_OP_READ, WS_OP_WRITE, WS_OP_FLUSH, WS_OP_DISCARD, WS_OP_COUNT };

// Per-CPU maps grow with possible CPUs, and GPU nodes have 256. A few shards keep cores off each
// other's cache lines at a fixed cost.
enum { WS_BLOCK_SHARDS = 4 };

struct ws_block_key {
  __u32 disk;
  __u16 op;
  __u16 shard;
};
WS_ASSERT_SIZE(struct ws_block_key, 8);

// Consecutive completions mostly belong to one cgroup. To save a map update for each, such a run is
// charged when it ends. The settled figures are what has been charged so far, so the totals of
// ws_block_stats less these belong to the run in progress.
struct ws_owner_run {
  __u64 group;  // stands for the address of the bio's blkcg_gq
  __u64 cgroup_id;
  __u64 jiffy;  // in which it began
  __u64 settled_completions;
  __u64 settled_bytes;
};
WS_ASSERT_SIZE(struct ws_owner_run, 40);

struct ws_block_stats {
  char name[32];  // since the paths of an NVMe namespace have no number in /sys
  struct ws_owner_run run;
  __u64 completions;  // that moved data, partial ones too
  __u64 bytes;
  __u64 errors;
  __s64 other_requests;  // what the count of requests has over `completions`
  // For sampling: the requests of the latest jiffy, and when one was last timed.
  __u32 jiffy, in_jiffy;
  __u64 timed_ns;
  __u64 unstamped;  // requests whose issue time the kernel did not keep
  struct ws_histogram queue;
  struct ws_histogram device;
};
WS_ASSERT_SIZE(struct ws_block_stats, 3632);

struct ws_io_user_key {
  __u64 id;  // of a cgroup or of a process
  __u32 disk;
  __u32 shard;
};
WS_ASSERT_SIZE(struct ws_io_user_key, 16);

struct ws_io_user {
  __u64 requests;
  __u64 bytes;
  char name[WS_NAME_SIZE];  // processes only
};
WS_ASSERT_SIZE(struct ws_io_user, 32);
