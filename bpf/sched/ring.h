// The ring buffer, which carries slices, exits and Python stacks to user space.
#pragma once

#include "lib/maps.h"

// The buffer may fill to one part in this many before user space is woken. The rest is the room
// that it has to respond.
enum { WAKE_AT_PART = 4 };

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 1 << 20);  // user space sets it by the node's size
} records SEC(".maps");

static __always_inline bool is_filling(void) {
  return bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) >
         bpf_ringbuf_query(&records, BPF_RB_RING_SIZE) / WAKE_AT_PART;
}

// User space drains the buffer on every tick, so it is only woken to prevent a loss.
static __always_inline void send(void* record, __u64 size) {
  const __u64 waking = is_filling() ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
  if (bpf_ringbuf_output(&records, record, size, waking)) count_lost();
}
