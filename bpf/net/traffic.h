// Each interface's millisecond series.
#pragma once

#define SERIES_ROWS WS_INTERFACE_ROWS
#include "lib/series.h"
#include "net/stages.h"

// While packets are being sampled, one of n bytes below this size is counted with a chance of n in
// 1,024, as 1,024 bytes. The total comes out right on average, and ACKs cost next to nothing.
enum { ALWAYS_COUNTED_BYTES = 1024 };

static __always_inline void add_to_series(__u32 netns, __u32 index, bool hardware, const char* name,
                                          enum ws_interface_series which, __u32 amount) {
  __u32* values = series_values((__u64)netns << 32 | index, name, hardware ? 0 : WS_HARDWARE_ROWS,
                                bpf_ktime_get_ns());
  if (values) __sync_fetch_and_add(&values[which], amount);
}

static __always_inline void count_traffic(const struct net_device* dev, __u32 bytes,
                                          enum ws_interface_series which) {
  if (bytes < ALWAYS_COUNTED_BYTES && sample_mask) {
    if (bpf_get_prandom_u32() % ALWAYS_COUNTED_BYTES >= bytes) return;
    bytes = ALWAYS_COUNTED_BYTES;
  }
  if (is_stacked(dev)) return;
  add_to_series(dev->nd_net.net->ns.inum, dev->ifindex, is_hardware(dev), dev->name, which, bytes);
}

// For a device that the verifier does not know to be one.
static __always_inline void count_mishap(const struct net_device* dev, __u32 amount,
                                         enum ws_interface_series which) {
  add_to_series(BPF_CORE_READ(dev, nd_net.net, ns.inum), BPF_CORE_READ(dev, ifindex),
                BPF_CORE_READ(dev, dev.parent) != NULL, dev->name, which, amount);
}
