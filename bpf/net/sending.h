// A packet's way out: from its socket to a queue, through the queue, and into the driver.
#pragma once

#include "lib/scratch.h"
#include "net/stages.h"
#include "net/waits.h"

enum {
  // A stamp that is further in the future is no pacing time, but a time on another clock.
  LONGEST_PACING_NS = 1000000000,
  // A longer wait means that the slot was left behind by an earlier packet.
  LONGEST_QUEUE_NS = 60000000000,
};

struct queued {
  __u64 packet;
  __u64 since_ns;
  __u64 peer;   // if its connection is followed
  __u32 netns;  // of that connection
  __u32 weight;
};
SLOT_TABLE(queued_packets, struct queued, 13)

struct in_driver {
  __u64 packet;
  __u64 since_ns;
  __u32 weight;
};
PER_CPU_SCRATCH(in_driver)

// A large packet may be cut up in the queue. The pieces have new addresses, but keep the time at
// which TCP sent it, and that also survives a veth.
static __always_inline __u64 identity_in_queue(const struct sk_buff* skb) {
  return skb->tstamp ? skb->tstamp : address_of(skb);
}

static __always_inline void enter_queue(const struct sk_buff* skb,
                                        const struct ws_connection* connection, __u32 weight,
                                        __u64 now) {
  const __u64 packet = identity_in_queue(skb);
  struct queued* slot = slot_in_queued_packets(packet);
  if (!slot) return;
  const bool known = slot->packet == packet;
  // A container's packet reaches the node's own interface without its socket.
  const bool keeps_peer = known && skb->tstamp && slot->peer;
  if (!weight && !connection && !keeps_peer) {
    if (known) slot->packet = 0;
    return;
  }
  if (!now) now = bpf_ktime_get_ns();
  // TCP's pacing can schedule a packet for later. The time until then is no queueing.
  const __u64 early = skb->tstamp - now;
  slot->since_ns = early < LONGEST_PACING_NS ? now + early : now;
  slot->packet = packet;
  slot->weight = weight;
  if (keeps_peer && !connection) return;
  slot->peer = connection ? connection->peer : 0;
  slot->netns = connection ? connection->endpoint.netns : 0;
}

static __always_inline void leave_queue(const struct sk_buff* skb, const struct net_device* dev) {
  const __u64 packet = identity_in_queue(skb);
  struct queued* slot = slot_in_queued_packets(packet);
  if (!slot || slot->packet != packet) return;
  __s64 waited = (__s64)(bpf_ktime_get_ns() - slot->since_ns);
  if (waited < 0) waited = 0;
  if (!skb->tstamp) slot->packet = 0;
  if (waited > LONGEST_QUEUE_NS || slot->since_ns < stamps_valid_from_ns) return;
  time_stage_on(dev, WS_STAGE_QDISC, waited, slot->weight);

  // Other namespaces may be routers or other tenants, but hardware is always this node's.
  if (!slot->peer || !(is_hardware(dev) || dev->nd_net.net->ns.inum == slot->netns)) return;
  struct ws_peer* peer = bpf_map_lookup_elem(&peers, &slot->peer);
  if (peer) add_delay(&peer->held_sending, waited);
}

static __always_inline void enter_driver(const struct sk_buff* skb, const struct net_device* dev) {
  if (is_stacked(dev) || (skb->skb_iif && !is_hardware(dev))) return;
  const __u32 weight = draw_weight();
  struct in_driver* driver = weight ? this_cpus_in_driver() : NULL;
  if (driver) *driver = (struct in_driver){address_of(skb), bpf_ktime_get_ns(), weight};
}

// The packet may have been freed, so only its address is used.
static __always_inline void leave_driver(const struct sk_buff* skb, const struct net_device* dev) {
  struct in_driver* driver = this_cpus_in_driver();
  if (!driver || !driver->packet) return;
  const bool same = driver->packet == address_of(skb);
  driver->packet = 0;
  if (same)
    time_stage_on(dev, WS_STAGE_DRIVER, bpf_ktime_get_ns() - driver->since_ns, driver->weight);
}
