// The maps of bpf/nfs.bpf.c and bpf/fuse.bpf.c.
#pragma once

#include "whystall/peers.h"

struct ws_rpc_key {
  __u32 filesystem;
  __u32 over_tcp;
  struct ws_endpoint server;
  char operation[24];
};
WS_ASSERT_SIZE(struct ws_rpc_key, 56);

struct ws_rpc_stats {
  __u64 peer;
  struct ws_histogram backlog;
  struct ws_histogram round_trip;
  struct ws_histogram total;
};
WS_ASSERT_SIZE(struct ws_rpc_stats, 5264);

struct ws_fuse_key {
  __u32 filesystem;
  __u32 opcode;
};
WS_ASSERT_SIZE(struct ws_fuse_key, 8);
