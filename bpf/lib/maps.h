// Cumulative hash maps whose entries appear on first use.
#pragma once

#include "lib/kernel.h"
#include "whystall/histogram.h"

#define HASH_MAP_WITH(flags, name, key_type, value_type, capacity) \
  struct {                                                         \
    __uint(type, BPF_MAP_TYPE_HASH);                               \
    __uint(map_flags, flags);                                      \
    __uint(max_entries, capacity);                                 \
    __type(key, key_type);                                         \
    __type(value, value_type);                                     \
  } name SEC(".maps")

// Takes memory for each entry as it is added.
#define HASH_MAP(...) HASH_MAP_WITH(BPF_F_NO_PREALLOC, __VA_ARGS__)

// For hooks that can run under a run queue's lock. Before Linux 6.1 adding to any other hash map is
// a kmalloc, which may wake kswapd, which needs that lock: the node hangs.
#define PREALLOCATED_HASH_MAP(...) HASH_MAP_WITH(0, __VA_ARGS__)

// Multiplying by it spreads keys evenly over the high bits.
static const __u64 GOLDEN_RATIO = 0x9E3779B97F4A7C15ULL;

// Observations that found no room in a map or in the ring buffer.
__u64 lost_events;

static __always_inline void count_lost(void) { __sync_fetch_and_add(&lost_events, 1); }

// While this stands still, user space need not search the maps for new keys.
__u64 entries_added;

// Returns false if the map is full, or has the key already.
static __always_inline bool add_entry(void* map, const void* key, const void* value) {
  const bool is_added = !bpf_map_update_elem(map, key, value, BPF_NOEXIST);
  if (is_added) __sync_fetch_and_add(&entries_added, 1);
  return is_added;
}

static __always_inline void* find_or_add(void* map, const void* key, const void* initial) {
  void* value = bpf_map_lookup_elem(map, key);
  if (value) return value;
  // The result is ignored, since another CPU may have just added the same key.
  add_entry(map, key, initial);
  value = bpf_map_lookup_elem(map, key);
  if (!value) count_lost();
  return value;
}

static __always_inline void observe_times(struct ws_histogram* histogram, __u64 ns, __u64 times) {
  __u64 bucket = ws_histogram_bucket(ns);
  barrier_var(bucket);  // keeps the bound below, which the verifier needs
  if (bucket >= WS_HISTOGRAM_BUCKETS) return;
  __sync_fetch_and_add(&histogram->counts[bucket], times);
  __sync_fetch_and_add(&histogram->sum_ns, ns * times);
}

static __always_inline void observe(struct ws_histogram* histogram, __u64 ns) {
  observe_times(histogram, ns, 1);
}
