// Packets that were dropped, and segments that were sent again.
#pragma once

#include "net/connections.h"
#include "net/traffic.h"
#include "whystall/packets.h"

enum { ETH_P_IP = 0x0800, ETH_P_IPV6 = 0x86dd };

HASH_MAP(drops, struct ws_drop_key, __u64, 512);
HASH_MAP(retransmits, __u32, __u64, 256);

// When the map is full the count goes to the key of all zeros, an entry that user space adds in
// advance and never removes.
static __always_inline void add_count(void* map, const void* key, __u64 amount) {
  const struct ws_drop_key zeros = {};
  __u64* count = bpf_map_lookup_elem(map, key);
  if (!count) {
    bpf_map_update_elem(map, key, &zeros, BPF_NOEXIST);
    count = bpf_map_lookup_elem(map, key);
  }
  if (!count) count = bpf_map_lookup_elem(map, &zeros);
  if (count) __sync_fetch_and_add(count, amount);
}

// Before Linux 5.18 a queue frees what it drops with no reason, in kfree_skb_list(). There we note
// which packets are between a queue's entrance and their driver, and so give the reason ourselves.
const volatile __u32 finds_queue_drops;
SLOT_TABLE(offered_packets, __u64, 13)

static __always_inline void offer_to_queue(const struct sk_buff* skb) {
  const bool will_be_taken = finds_queue_drops && stamps_valid_from_ns != (__u64)-1;
  __u64* slot = will_be_taken ? slot_in_offered_packets(address_of(skb)) : NULL;
  if (slot) *slot = address_of(skb);
}

// Returns whether it was in a queue.
static __always_inline bool take_from_queue(const struct sk_buff* skb) {
  __u64* slot = finds_queue_drops ? slot_in_offered_packets(address_of(skb)) : NULL;
  if (!slot || *slot != address_of(skb)) return false;
  *slot = 0;
  return true;
}

static __always_inline void count_drop(const struct sk_buff* skb, __u32 reason) {
  if (take_from_queue(skb)) reason = WS_DROPPED_BY_QUEUE;
  if (skb->protocol != bpf_htons(ETH_P_IP) && skb->protocol != bpf_htons(ETH_P_IPV6)) return;
  struct ws_drop_key key = {.reason = reason};
  // Sockets and queues reuse the field, so check that it still points at a device.
  const struct net_device* dev = BPF_CORE_READ(skb, dev);
  if (dev && BPF_CORE_READ(dev, _tx, dev) == dev) {
    key.netns = BPF_CORE_READ(dev, nd_net.net, ns.inum);
    BPF_CORE_READ_STR_INTO(&key.interface, dev, name);
    count_mishap(dev, 1, WS_DROPS);
  } else {
    key.netns = BPF_CORE_READ(skb, sk, __sk_common.skc_net.net, ns.inum);
  }
  add_count(&drops, &key, 1);
}

static __always_inline void count_retransmits(const struct sock* sk, __u32 segments) {
  const __u32 netns = sk->__sk_common.skc_net.net->ns.inum;
  add_count(&retransmits, &netns, segments);
  const struct net_device* dev = BPF_CORE_READ(sk, sk_dst_cache, dev);
  if (dev) count_mishap(dev, segments, WS_RETRANSMITS);
}
