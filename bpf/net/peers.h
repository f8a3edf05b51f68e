// Finds the entry that counts a connection's traffic.
//
// A job's first few peers get one each. As its share fills, further addresses are pooled ever more
// widely, so an object store takes a few dozen entries however many addresses it has. An address
// that keeps a request waiting far longer than usual is taken out of its pool, before that wait is
// charged. So it is known by name among any number of others, and no guess is needed about which
// connections fetch input.
#pragma once

#include "net/accounts.h"
#include "net/connections.h"

enum {
  NOTICEABLE_NS = 1000000,
  USUAL_WAIT_WEIGHT = 8,  // a request moves the usual wait by one part in so many
  TWELFTHS = 12,
};

HASH_MAP(peers, __u64, struct ws_peer, WS_MAX_PEERS);

static const struct ws_peer new_peer;

// A pool of this width is made only while less than so many twelfths of the share are used.
static __always_inline int twelfths_for(__u32 pool) {
  if (pool == WS_POOL_ADDRESS) return 4;
  if (pool == WS_POOL_NEIGHBOURS) return 8;
  if (pool == WS_POOL_SUBNET) return 10;
  return pool == WS_POOL_SITE ? 11 : TWELFTHS;
}

static __always_inline bool is_localhost(const struct ws_endpoint* endpoint) {
  const __u32* words = endpoint->address;
  if (words[0] || words[1]) return false;
  return words[2] ? words[2] == bpf_htonl(0xffff) && words[3] == bpf_htonl(0x7f000001)
                  : words[3] == bpf_htonl(1);
}

static __always_inline __u64 pool_id(const struct ws_connection* connection, __u32 pool) {
  if (pool == WS_POOL_ADDRESS) return connection->own_peer;
  struct ws_endpoint shared = connection->endpoint;
  __u32* words = shared.address;
  const bool is_ipv4 = !words[0] && !words[1] && words[2] == bpf_htonl(0xffff);
  if (pool == WS_POOL_REST) {
    shared = (struct ws_endpoint){.port = is_localhost(&connection->endpoint)};
  } else if (pool == WS_POOL_NEIGHBOURS) {
    words[3] &= bpf_htonl(~0xfU);
  } else if (is_ipv4) {
    words[3] &= bpf_htonl(pool == WS_POOL_SUBNET ? ~0xffU : pool == WS_POOL_SITE ? ~0xffffU : 0);
  } else {
    words[3] = words[2] = 0;
    if (pool != WS_POOL_SUBNET) words[1] &= bpf_htonl(~0xffffU);
    if (pool == WS_POOL_PORT) words[1] = words[0] = 0;
  }
  return peer_id(&shared, (__u64)pool << 32 | connection->client);
}

// Makes the connection's peer the entry of this pool, if there is one or `may_add` allows one.
// `table` is whose share a new one comes from. A global function is verified only once.
__noinline int join_pool(struct ws_connection* connection, __u32 pool, __u32 table, int may_add) {
  if (!connection) return false;
  const __u64 id = pool_id(connection, pool);
  struct ws_peer* peer = bpf_map_lookup_elem(&peers, &id);
  if (!peer && !may_add) return false;
  if (!peer) {
    const bool is_ours = !bpf_map_update_elem(&peers, &id, &new_peer, BPF_NOEXIST);
    peer = bpf_map_lookup_elem(&peers, &id);
    if (!peer) return false;
    if (is_ours) {
      struct ws_account* account = account_of(connection->client);
      if (table == WS_TABLE_STANDOUTS) {
        count_use(account, WS_TABLE_STANDOUTS, 1);
      } else {
        count_use(account, WS_TABLE_PEERS, 1);
      }
      peer->endpoint = connection->endpoint;
      peer->client = connection->client;
      peer->pool = pool;
      peer->table = table;
      barrier();
      peer->is_ready = true;
    }
  }
  for (int i = 0; i < 4 && peer->is_ready; ++i) {
    const __u32 differing = peer->endpoint.address[i] ^ connection->endpoint.address[i];
    if (differing & ~peer->differing[i]) peer->differing[i] |= differing;
  }
  connection->peer = id;
  connection->pool = pool;
  return true;
}

// The narrowest pool that exists or has room.
__noinline int place_peer(struct ws_connection* connection) {
  if (!connection) return 0;
  struct ws_account* account = account_of(connection->client);
  const int used = account->used[WS_TABLE_PEERS], allowed = account->allowed[WS_TABLE_PEERS];
  // A mount's calls name its server by the address, so that is never pooled.
  if (!connection->client)
    return join_pool(connection, WS_POOL_ADDRESS, WS_TABLE_PEERS, used < allowed);
  for (__u32 pool = WS_POOL_ADDRESS; pool < WS_POOL_REST; ++pool) {
    // Those that are never answered, as a collective's, leave the pools' places to servers.
    // A runtime such as Ray has many ports on localhost, which must leave the wider ones too.
    const bool is_wanted = pool == WS_POOL_ADDRESS ||
                           (!connection->may_need_no_reply &&
                            (pool == WS_POOL_NEIGHBOURS || !is_localhost(&connection->endpoint)));
    const bool fits = used * TWELFTHS < allowed * twelfths_for(pool);
    if (join_pool(connection, pool, WS_TABLE_PEERS, is_wanted && fits)) return true;
  }
  turn_away(account);
  return join_pool(connection, WS_POOL_REST, WS_TABLE_PEERS, allowed > 0);
}

static __always_inline bool stands_out(const struct ws_connection* connection, __u64 now) {
  const struct ws_account* account = account_of(connection->client);
  return ws_stands_out(connection, account, now) && has_room(account, WS_TABLE_STANDOUTS);
}

// A peer gets its entry at its first traffic, so idle connections take no room.
static __always_inline struct ws_peer* peer_of(struct ws_connection* connection, __u64 now) {
  if (connection->pool != WS_POOL_ADDRESS && stands_out(connection, now))
    join_pool(connection, WS_POOL_ADDRESS, WS_TABLE_STANDOUTS, true);
  struct ws_peer* peer = bpf_map_lookup_elem(&peers, &connection->peer);
  if (peer || !place_peer(connection)) return peer;
  return bpf_map_lookup_elem(&peers, &connection->peer);
}

// A long wait counts as no more than twice the usual, so that a bad address cannot hide itself.
static __always_inline void end_request(struct ws_connection* connection) {
  struct ws_account* account = account_of(connection->client);
  const __u64 usual = account->usual_wait_ns, most = 2 * usual + NOTICEABLE_NS;
  const __u64 waited = connection->waited_ns;
  connection->waited_ns = 0;
  if (!waited || !connection->reply_bytes) return;
  account->usual_wait_ns =
      usual
          ? (usual * (USUAL_WAIT_WEIGHT - 1) + (waited < most ? waited : most)) / USUAL_WAIT_WEIGHT
          : waited;
}
