// The maps of bpf/net/: the TCP connections of watched jobs, and their peers.
#pragma once

#include "whystall/histogram.h"

// What a client was waiting for.
enum ws_awaited {
  WS_AWAIT_CONNECT,
  WS_AWAIT_SEND,        // room on the path for the rest of its request
  WS_AWAIT_FIRST_BYTE,  // the reply: a round trip, and the server's work
  WS_AWAIT_PAUSE,       // a server that had sent all it had, or had stopped reading
  // The next three are for the rest of a reply whose last segment was full, from the shortest
  // silence to the longest. The limits are in bpf/net/waits.h.
  WS_AWAIT_STREAM,
  WS_AWAIT_LULL,
  WS_AWAIT_TIMEOUT,
  WS_AWAIT_GAP,  // a missing segment, in either direction
  WS_AWAIT_COUNT,
};

// The tables that jobs share. Standouts are the peers that were taken out of a pool.
enum ws_table {
  WS_TABLE_CONNECTIONS,
  WS_TABLE_FLOWS,
  WS_TABLE_PEERS,
  WS_TABLE_STANDOUTS,
  WS_TABLE_COUNT,
};

// User space divides less than these, so that a new job finds room before the next tick.
enum { WS_MAX_CONNECTIONS = 16384, WS_MAX_FLOWS = 8192, WS_MAX_PEERS = 384 };

// A client is a job, an outsider or a FUSE daemon, and 0 stands for the kernel's mounts. Its number
// is never used again, and the low bits of that are the index of its account.
enum { WS_MAX_ACCOUNTS = 4096 };
struct ws_account {
  __s32 used[WS_TABLE_COUNT];  // user space corrects them in each tick
  __s32 allowed[WS_TABLE_COUNT];
  __u64 turned_away;
  __u64 usual_wait_ns;  // of one request
};
WS_ASSERT_SIZE(struct ws_account, 48);

// The addresses that share an entry. All but the last have one port and one namespace. Localhost
// has a last one of its own.
enum ws_pool {
  WS_POOL_ADDRESS,
  WS_POOL_NEIGHBOURS,  // a /28, or an IPv6 /124
  WS_POOL_SUBNET,      // a /24 or a /64
  WS_POOL_SITE,        // a /16 or a /48
  WS_POOL_PORT,
  WS_POOL_REST,
};

// An error with its headers is shorter than this.
enum { WS_LONG_REPLY = 2048 };

struct ws_endpoint {
  __u32 address[4];  // IPv6, or IPv4 mapped into it
  __u32 netns;       // of the client
  __u32 port;
};
WS_ASSERT_SIZE(struct ws_endpoint, 24);

struct ws_delay {
  __u64 total_ns;
  __u64 packets;
};

struct ws_peer {
  struct ws_endpoint endpoint;  // the first of its pool
  __u32 differing[4];           // the bits in which the other addresses differ from that
  __u32 client;
  __u8 pool, table, is_ready, unused;
  __u64 waited_ns[WS_AWAIT_COUNT];
  __u64 bytes_received, bytes_sent;
  __u64 segments, gaps, repeats, retransmits;
  __u64 overlapping;
  __u64 pauses, lulls;  // the number of such silences of LULL_NS or more
  __u64 long_replies;   // of WS_LONG_REPLY bytes or more
  __u64 lowest_rtt_ns;
  struct ws_delay held_sending, held_receiving;  // on this node
  struct ws_histogram connect;
  struct ws_histogram round_trip;  // until an ACK that came with no data
  struct ws_histogram first_byte;
};
WS_ASSERT_SIZE(struct ws_peer, 5488);

struct ws_connection {
  __u64 peer;
  __u64 own_peer;  // the ID of its address alone
  struct ws_endpoint endpoint;
  __u64 since_ns;  // the time before this has been charged
  __u64 sent_ns;   // the last data or SYN; 0 if that was before we looked
  __u64 reply_bytes;
  __u64 heard_ns;   // when the peer last sent or took data, or else when the wait began
  __u64 waited_ns;  // for this request
  // The socket's own counts, as far as they have been added to a peer's.
  __u64 bytes_sent, bytes_received;
  __u32 segments;
  __u32 client;
  __u32 owner;       // a watched thread or a FUSE daemon's process; 0 for the kernel's own
  __u32 written;     // the sequence number at the end of what the client had written
  __u16 local_port;  // 0 until it has one
  __u8 pool;
  __u8 connecting, closing, awaiting_reply, awaiting_ack;
  __u8 may_need_no_reply;  // what was sent may be a log line, or HTTP/2's flow control
  __u8 has_long_requests;
  __u8 mid_reply;  // the last segment was full, so the sender probably has more
  __u8 pushed;     // it ended one of the sender's writes, or may have
  __u8 has_gap;
  __u8 calm;        // segments received since the last sign of loss, up to WS_LONG_CALM
  __u8 has_unread;  // so the client is not waiting for more, though more may be due
  __u8 unused[2];
};
WS_ASSERT_SIZE(struct ws_connection, 128);

// A sender that has just lost a segment has a small window and a doubled time-out, so its next loss
// is a long silence. That is likely for many segments in the middle of a reply. Where the server
// could as well be at work, it is likely only at once.
enum { WS_SHORT_CALM = 3, WS_LONG_CALM = 32 };

// Whether a silence as long as a time-out would be one.
static inline __attribute__((always_inline)) int ws_is_recovering(const struct ws_connection* it) {
  const int began_unseen = !it->sent_ns && !it->awaiting_reply;
  return it->has_gap || it->calm < (it->mid_reply || began_unseen ? WS_LONG_CALM : WS_SHORT_CALM);
}

static inline __attribute__((always_inline)) int ws_is_waiting(const struct ws_connection* it) {
  return !it->closing &&
         (it->connecting || it->has_gap || (it->awaiting_reply && !it->may_need_no_reply) ||
          (it->mid_reply && !it->pushed && !it->has_unread));
}

// A wait stands out from those of a pool if it is this long, and so many times the usual. The pool
// of all the rest has nothing in common, so any wait worth the name is enough to leave that.
enum { WS_STANDOUT_NS = 20000000, WS_STANDOUT_FACTOR = 8, WS_STANDOUT_OF_REST_NS = 1000000 };

static inline __attribute__((always_inline)) int ws_stands_out(const struct ws_connection* it,
                                                               const struct ws_account* account,
                                                               __u64 now) {
  if (now < it->since_ns || !ws_is_waiting(it)) return 0;
  const __u64 waited = it->waited_ns + now - it->since_ns;
  if (it->pool == WS_POOL_REST) return waited >= WS_STANDOUT_OF_REST_NS;
  return waited >= WS_STANDOUT_NS && waited >= WS_STANDOUT_FACTOR * account->usual_wait_ns;
}

struct ws_ports {
  __u8 followed[1 << 16];
};
WS_ASSERT_SIZE(struct ws_ports, 1 << 16);

// The value is the time for which the owner has waited for the peer.
struct ws_flow_key {
  __u64 peer;
  __u32 owner;
  __u32 client;
};
WS_ASSERT_SIZE(struct ws_flow_key, 16);
