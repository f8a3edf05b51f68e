// Holds each job to its share, so that none can crowd out another.
#pragma once

#include "sched/thread.h"
#include "whystall/shares.h"

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(map_flags, BPF_F_MMAPABLE);
  __uint(max_entries, WS_SHARE_SLOTS);
  __type(key, __u32);
  __type(value, struct ws_share);
} shares SEC(".maps");

static __always_inline struct ws_share* share_in(__u32 slot) {
  return bpf_map_lookup_elem(&shares, &slot);
}

static __always_inline bool is_main(const struct thread* thread) {
  return thread->leads || thread->python.is_trainer;
}

static __always_inline bool may_spend(const struct thread* thread, enum ws_resource resource,
                                      bool as_main) {
  struct ws_share* share = share_in(thread->share);
  if (!share) return false;
  struct ws_allowance* allowance = &share->allowances[resource];
  if (allowance->spent < (as_main ? allowance->limit_for_main : allowance->limit)) return true;
  // Tested first, so that a job's CPUs do not keep taking the cache line from each other.
  if (!allowance->was_refused) allowance->was_refused = 1;
  return false;
}

static __always_inline void spend(const struct thread* thread, enum ws_resource resource,
                                  __u64 amount) {
  struct ws_share* share = share_in(thread->share);
  if (share) __sync_fetch_and_add(&share->allowances[resource].spent, amount);
}

static __always_inline void count_dropped_in(__u32 slot) {
  struct ws_share* share = share_in(slot);
  if (share) __sync_fetch_and_add(&share->dropped, 1);
}

static __always_inline void count_dropped(const struct thread* thread) {
  count_dropped_in(thread->share);
}
