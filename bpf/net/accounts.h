// Each job's share of the tables. User space works the shares out, and frees what is over them.
#pragma once

#include "lib/maps.h"
#include "lib/pids.h"
#include "whystall/peers.h"

// A process that is too new to be listed is of its nearest ancestor's job.
enum { MOST_UNLISTED_ANCESTORS = 8 };

HASH_MAP(clients, __u32, __u32, 16384);  // from process to client

struct ws_account accounts[WS_MAX_ACCOUNTS];

static __always_inline struct ws_account* account_of(__u32 client) {
  __u64 index = client;
  barrier_var(index);  // keeps the bound below, which older verifiers need
  return &accounts[index & (WS_MAX_ACCOUNTS - 1)];
}

// 0 if it has none yet.
static __always_inline __u32 client_of(const struct task_struct* task) {
  for (int i = 0; task && i <= MOST_UNLISTED_ANCESTORS; ++i) {
    const __u32 pid = process_id(task);
    const __u32* client = bpf_map_lookup_elem(&clients, &pid);
    if (client) return *client;
    task = task->real_parent;
  }
  return 0;
}

static __always_inline bool has_room(const struct ws_account* account, enum ws_table table) {
  return account->used[table] < account->allowed[table];
}

static __always_inline void count_use(struct ws_account* account, enum ws_table table, int change) {
  __sync_fetch_and_add(&account->used[table], change);
}

// This is no lost event: it tells on the one job, and leaves the others' confidence alone.
static __always_inline void turn_away(struct ws_account* account) {
  __sync_fetch_and_add(&account->turned_away, 1);
}
