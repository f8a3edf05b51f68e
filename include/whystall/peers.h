// The maps of bpf/net/connections.h: the TCP connections of watched jobs, and their peers.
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

// A peer's ID is a hash of its endpoint. Those that find no room share this one.
enum { WS_OTHER_PEERS = 1, WS_MAX_PEERS = 128 };

// Any connection can give its peer one of so many places. The rest are kept for those that seem to
// fetch input, since NCCL's threads have no names to know them by, and have peers by the hundred.
enum { WS_UNRESERVED_PEERS = WS_MAX_PEERS * 2 / 3 };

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
  struct ws_endpoint endpoint;
  __u64 waited_ns[WS_AWAIT_COUNT];
  __u64 bytes_received, bytes_sent;
  __u64 gaps, retransmits;
  __u64 pauses, lulls;  // the number of such silences of LULL_NS or more
  __u64 long_replies;   // of WS_LONG_REPLY bytes or more
  __u64 lowest_rtt_ns;
  struct ws_delay held_sending, held_receiving;  // on this node
  struct ws_histogram connect;
  struct ws_histogram round_trip;  // until an ACK that came with no data
  struct ws_histogram first_byte;
};
WS_ASSERT_SIZE(struct ws_peer, 5440);

struct ws_connection {
  __u64 peer;
  struct ws_endpoint endpoint;
  __u64 since_ns;  // the time before this has been charged
  __u64 sent_ns;   // the last data or SYN; 0 if that was before we looked
  __u64 reply_bytes;
  __u64 heard_ns;  // when the peer last sent or took data, or else when the wait began
  __u32 owner;     // a watched thread or a FUSE daemon's process; 0 for the kernel's own
  __u32 written;   // the sequence number at the end of what the client had written
  __u8 connecting, awaiting_reply, awaiting_ack;
  __u8 may_need_no_reply;  // what was sent may be a log line, or HTTP/2's flow control
  __u8 has_long_requests;
  __u8 mid_reply;  // the last segment was full, so the sender probably has more
  __u8 pushed;     // it ended one of the sender's writes, or may have
  __u8 fetches;    // it seems to fetch input, so its peer may take a reserved place
};
WS_ASSERT_SIZE(struct ws_connection, 80);

struct ws_ports {
  __u8 followed[1 << 16];
};
WS_ASSERT_SIZE(struct ws_ports, 1 << 16);

// The value is the time for which the owner has waited for the peer.
struct ws_flow_key {
  __u64 peer;
  __u64 owner;
};
WS_ASSERT_SIZE(struct ws_flow_key, 16);
