// Times packets through the host. Only the monotonic clock is used, so the wall clock may step.
//
// A packet that crosses veth, bridge and bond is counted once in each stage: when sending, at the
// first device with nothing below it; when receiving, at the last one before its socket. Queues
// and hardware are timed wherever they are met.
//
// The stamps are our own, kept in slot tables. The kernel's receive stamps would have to be turned
// on for every packet on the host, are in wall-clock time, and are the sender's after a veth.
#pragma once

#include "lib/slots.h"
#include "net.h"
#include "whystall/packets.h"

// At high rates one packet in sample_mask + 1 is timed, and counts as that many. User space sets
// the mask from estimated_packets on each tick. If a burst uses up a second's draws before the next
// tick, the sampling is thinned here at once, by this factor.
enum { THINNING_FACTOR = 4 };
__u32 sample_mask;
__u32 draws_at_this_mask;
__u64 estimated_packets;
__u64 virtual_interfaces;

// Packets may be timed in only one of several ticks, and then count for all of those. It is 0 in
// the others, when most of the hooks are detached.
__u32 stage_weight;
// A stamp from before this time may have been left behind while hooks rested.
__u64 stamps_valid_from_ns;

HASH_MAP(interfaces, struct ws_interface_key, struct ws_interface, WS_MAX_INTERFACES);

static const struct ws_interface new_interface;

struct device_id {
  struct ws_interface_key key;
  struct ws_interface_name name;
};

// 0 if this packet is not to be timed.
static __always_inline __u32 draw_weight(void) {
  const __u32 mask = sample_mask, ticks = stage_weight;
  if (!ticks) return 0;
  if (mask && (bpf_get_prandom_u32() & mask)) return 0;
  __sync_fetch_and_add(&estimated_packets, mask + 1);
  if (++draws_at_this_mask > WS_DRAWS_PER_SECOND && mask < WS_WIDEST_MASK / THINNING_FACTOR) {
    draws_at_this_mask = 0;
    sample_mask = mask * THINNING_FACTOR + (THINNING_FACTOR - 1);
  }
  return (mask + 1) * ticks;
}

static __always_inline bool is_stacked(const struct net_device* dev) {
  return dev->lower_level > 1;
}

static __always_inline bool is_hardware(const struct net_device* dev) {
  return dev->dev.parent != NULL;
}

static __always_inline bool has_queue(const struct net_device* dev) {
  const char* kind = dev->qdisc->ops->id;
  return kind[0] != 'n' || kind[1] != 'o';  // noqueue and noop
}

static __always_inline void identify(struct device_id* id, const struct net_device* dev) {
  id->key = (struct ws_interface_key){dev->nd_net.net->ns.inum, dev->ifindex};
  __builtin_memcpy(id->name.text, dev->name, WS_NAME_SIZE);
  id->name.is_virtual = !is_hardware(dev);
}

static __always_inline struct ws_interface* interface_of(const struct device_id* id) {
  const struct ws_interface_key key = id->key;  // older verifiers want it on the stack
  struct ws_interface* found = bpf_map_lookup_elem(&interfaces, &key);
  if (found) return found;
  if (!id->name.is_virtual || virtual_interfaces < WS_MAX_VIRTUAL_INTERFACES) {
    if (!bpf_map_update_elem(&interfaces, &key, &new_interface, BPF_NOEXIST))
      __sync_fetch_and_add(&virtual_interfaces, id->name.is_virtual);
    found = bpf_map_lookup_elem(&interfaces, &key);
  }
  if (found) {
    found->name = id->name;
    return found;
  }
  const struct ws_interface_key others = {};  // user space keeps that entry
  return bpf_map_lookup_elem(&interfaces, &others);
}

// A global function is verified once, whatever the number of callers.
__noinline int time_stage(const struct device_id* id, __u32 stage, __u64 ns, __u32 weight) {
  struct ws_interface* interface = id && weight && (__s64)ns >= 0 ? interface_of(id) : NULL;
  if (interface && stage < WS_STAGE_COUNT) observe_times(&interface->stages[stage], ns, weight);
  return 0;
}

static __always_inline void time_stage_on(const struct net_device* dev, __u32 stage, __u64 ns,
                                          __u32 weight) {
  struct device_id id;
  identify(&id, dev);
  time_stage(&id, stage, ns, weight);
}
