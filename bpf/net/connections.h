// The TCP connections that are followed.
#pragma once

#include "lib/maps.h"
#include "net.h"
#include "whystall/peers.h"

#include <bpf/bpf_endian.h>

enum { AF_INET = 2, AF_INET6 = 10, IPPROTO_TCP = 6, IPPROTO_UDP = 17 };
enum { TCP_ESTABLISHED = 1, TCP_SYN_SENT = 2, TCP_CLOSE = 7 };

HASH_MAP(connections, const struct sock*, struct ws_connection, WS_MAX_CONNECTIONS);

// Nonzero for each port that a followed connection has gone to. It spares most of the node's other
// traffic a search of the hash table.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct ws_ports);
} ports SEC(".maps");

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

// The top bit is set, so that no hash is 0.
static __always_inline __u64 peer_id(const struct ws_endpoint* endpoint, __u64 salt) {
  __u64 hash = ((__u64)endpoint->netns << 32 | endpoint->port) ^ (salt * GOLDEN_RATIO);
  for (int i = 0; i < 4; ++i) {
    hash = (hash * GOLDEN_RATIO) ^ endpoint->address[i];
    hash ^= hash >> 29;
  }
  return hash | 1ULL << 63;
}

struct socket_totals {
  __u64 sent, received;
  __u32 segments;
};

// A load is far cheaper than a helper's read, but needs a pointer whose type the verifier knows.
#define LOAD(object, field) (object)->field
#define TOTALS_OF(tcp, read)                                                \
  ((struct socket_totals){read(tcp, bytes_sent) - read(tcp, bytes_retrans), \
                          read(tcp, bytes_received),                        \
                          read(tcp, data_segs_in) + read(tcp, data_segs_out)})

static __always_inline struct socket_totals read_totals(const struct tcp_sock* tcp) {
  return TOTALS_OF(tcp, BPF_CORE_READ);
}

static __always_inline struct ws_connection* follow(const struct sock* sk, __u32 client,
                                                    __u32 owner, __u64 now) {
  const struct tcp_sock* tcp = (const void*)sk;
  const struct socket_totals totals = read_totals(tcp);
  struct ws_connection added = {
      .endpoint.netns = BPF_CORE_READ(sk, __sk_common.skc_net.net, ns.inum),
      .endpoint.port = bpf_ntohs(BPF_CORE_READ(sk, __sk_common.skc_dport)),
      .since_ns = now,
      .sent_ns = now,
      .heard_ns = now,
      .bytes_sent = totals.sent,
      .bytes_received = totals.received,
      .segments = totals.segments,
      .client = client,
      .owner = owner,
      .written = BPF_CORE_READ(tcp, write_seq),
      .local_port = BPF_CORE_READ(sk, __sk_common.skc_num),
      .calm = WS_LONG_CALM,
  };
  if (BPF_CORE_READ(sk, __sk_common.skc_family) == AF_INET6) {
    BPF_CORE_READ_INTO(&added.endpoint.address, sk, __sk_common.skc_v6_daddr);
  } else {
    set_ipv4(&added.endpoint, BPF_CORE_READ(sk, __sk_common.skc_daddr));
  }
  __u8* mark = mark_of(bpf_htons(added.endpoint.port));
  if (mark) *mark = 1;
  added.peer = added.own_peer = peer_id(&added.endpoint, client);
  add_entry(&connections, &sk, &added);
  return bpf_map_lookup_elem(&connections, &sk);
}
