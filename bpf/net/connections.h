// The TCP connections that are followed, and the charging of their waits to a peer and an owner.
#pragma once

#include "lib/maps.h"
#include "net.h"
#include "whystall/peers.h"

#include <bpf/bpf_endian.h>

enum { AF_INET = 2, AF_INET6 = 10, IPPROTO_TCP = 6, IPPROTO_UDP = 17 };
enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT = 2 };

HASH_MAP(connections, const struct sock*, struct ws_connection, 16384);
HASH_MAP(peers, __u64, struct ws_peer, WS_MAX_PEERS);

// Nonzero for each port that a followed connection has gone to. It spares most of the node's other
// traffic a search of the hash table.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ws_ports);
} ports SEC(".maps");

__u32 peer_count;  // user space corrects it when it has removed some

static const struct ws_peer new_peer;

static __always_inline __u8* mark_of(__be16 port) {
  const __u32 only = 0;
  struct ws_ports* marks = bpf_map_lookup_elem(&ports, &only);
  __u64 index = port;
  barrier_var(index);  // keeps the bound below, which older verifiers need
  return marks ? &marks->followed[index & 0xffff] : NULL;
}

static __always_inline struct ws_connection* connection_to(__be16 port, const struct sock* sk) {
  const __u8* mark = mark_of(port);
  return mark && *mark ? bpf_map_lookup_elem(&connections, &sk) : NULL;
}

static __always_inline void set_ipv4(struct ws_endpoint* endpoint, __be32 address) {
  endpoint->address[2] = bpf_htonl(0xffff);
  endpoint->address[3] = address;
}

// The top bit is set, so that no hash is 0 or WS_OTHER_PEERS.
static __always_inline __u64 peer_id(const struct ws_endpoint* endpoint) {
  __u64 hash = (__u64)endpoint->netns << 32 | endpoint->port;
  for (int i = 0; i < 4; ++i) {
    hash = (hash * GOLDEN_RATIO) ^ endpoint->address[i];
    hash ^= hash >> 29;
  }
  return hash | 1ULL << 63;
}

static __always_inline struct ws_connection* follow(const struct sock* sk, __u32 owner, __u64 now) {
  struct ws_connection added = {
      .endpoint.netns = BPF_CORE_READ(sk, __sk_common.skc_net.net, ns.inum),
      .endpoint.port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport)),
      .since_ns = now,
      .sent_ns = now,
      .heard_ns = now,
      .owner = owner,
      .fetches = !owner,  // the kernel's own are those of mounts
      .written = BPF_CORE_READ((const struct tcp_sock*)sk, write_seq),
  };
  if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET6) {
    BPF_CORE_READ_INTO(&added.endpoint.address, sk, __sk_common.skc_v6_daddr);
  } else {
    set_ipv4(&added.endpoint, BPF_CORE_READ(sk, __sk_common.skc_daddr));
  }
  __u8* mark = mark_of(bpf_htons(added.endpoint.port));
  if (mark) *mark = 1;
  added.peer = peer_id(&added.endpoint);
  return find_or_add(&connections, &sk, &added);
}

static __always_inline void mark_as_fetching(struct ws_connection* connection) {
  connection->fetches = true;
  connection->peer = peer_id(&connection->endpoint);  // it may have been turned away before
}

// A peer gets its entry at its first traffic, so idle connections take no room.
static __always_inline struct ws_peer* peer_of(struct ws_connection* connection) {
  struct ws_peer* peer = bpf_map_lookup_elem(&peers, &connection->peer);
  if (peer) return peer;
  if (connection->fetches || peer_count < WS_UNRESERVED_PEERS) {
    if (!bpf_map_update_elem(&peers, &connection->peer, &new_peer, BPF_NOEXIST))
      __sync_fetch_and_add(&peer_count, 1);
    peer = bpf_map_lookup_elem(&peers, &connection->peer);
  }
  if (peer) {
    peer->endpoint = connection->endpoint;
    return peer;
  }
  connection->peer = WS_OTHER_PEERS;  // user space keeps that entry
  return bpf_map_lookup_elem(&peers, &connection->peer);
}
