// Divides a connection's time by what its client was waiting for. Only sequence numbers, flags and
// times are used, so TLS and the client's way of waiting make no difference.
//
// Each event charges the time since the last one. The hooks run before TCP acts on a segment, so
// the socket still describes that time.
//
// Replies are not parsed. New data from the client is taken for a request. A full segment from the
// server suggests that more is coming, so a silence after it is the path's; a short one suggests
// that the server had no more, so a silence after it is the server's. Requests that overlap, as in
// HTTP/2, therefore hide each other's time to the first byte, and are counted so that it can be
// said.
//
// The kernel skips a hook that an interrupt would enter twice, so no total depends on seeing every
// event: bytes and segments are taken from the socket's own counts.
#pragma once

#include "net/peers.h"

enum {
  // A shorter silence within a reply is taken for the ordinary spacing of its segments.
  LULL_NS = 2000000,
  // A silence is taken for a retransmission time-out if it lasts TIMEOUT_NS, which is a little
  // under TCP's shortest time-out of 200 ms, plus TIMEOUT_ROUND_TRIPS round trips.
  TIMEOUT_NS = 150000000,
  TIMEOUT_ROUND_TRIPS = 2,
  // Data that comes unrequested after a longer silence finds the client idle, and not waiting.
  LONGEST_PAUSE_NS = 2000000000,
};
// An ACK that comes later than this after a request answers a keep-alive instead. It is above TCP's
// longest delay of an ACK, 200 ms, at any tick rate up to 1,000 Hz.
enum { LONGEST_ACK_DELAY_JIFFIES = 250 };
// A write this short, on a connection whose requests are longer, may be HTTP/2's flow control.
enum { LONGEST_CONTROL_FRAME = 64 };
// A client that has sent more than this and never had a reply is taken to expect none, as a logger.
enum { MOST_SEGMENTS_IN_FIRST_REQUEST = 4 };
enum { TCP_FLAG_FIN = 0x01, TCP_FLAG_PSH = 0x08 };

// No packet of a connection is seen, so none of its time can be charged.
__u32 connections_rest;

HASH_MAP(flows, struct ws_flow_key, __u64, WS_MAX_FLOWS);

static __always_inline __u64* flow_of(const struct ws_connection* connection) {
  const struct ws_flow_key key = {connection->peer, connection->owner, connection->client};
  __u64* waited = bpf_map_lookup_elem(&flows, &key);
  if (waited) return waited;
  struct ws_account* account = account_of(connection->client);
  const __u64 none = 0;
  if (has_room(account, WS_TABLE_FLOWS) && add_entry(&flows, &key, &none))
    count_use(account, WS_TABLE_FLOWS, 1);
  waited = bpf_map_lookup_elem(&flows, &key);
  if (!waited) turn_away(account);
  return waited;
}

// Brings the peer's totals up to the socket's.
static __always_inline void count_bytes(struct ws_connection* connection, struct ws_peer* peer,
                                        struct socket_totals totals) {
  const __s64 sent = (__s64)(totals.sent - connection->bytes_sent);
  const __s64 received = (__s64)(totals.received - connection->bytes_received);
  const __s32 segments = (__s32)(totals.segments - connection->segments);
  if (sent > 0) {
    connection->bytes_sent += sent;
    __sync_fetch_and_add(&peer->bytes_sent, sent);
  }
  if (received > 0) {
    connection->bytes_received += received;
    __sync_fetch_and_add(&peer->bytes_received, received);
  }
  if (segments > 0) {
    connection->segments += segments;
    __sync_fetch_and_add(&peer->segments, segments);
  }
}

static __always_inline void charge(struct ws_connection* connection, struct ws_peer* peer,
                                   __u32 awaited, __u64 now) {
  const __u64 since = connection->since_ns;
  connection->since_ns = now;
  if (now <= since || awaited >= WS_AWAIT_COUNT || connections_rest) return;
  __sync_fetch_and_add(&peer->waited_ns[awaited], now - since);
  if (awaited == WS_AWAIT_LULL) __sync_fetch_and_add(&peer->lulls, 1);
  if (awaited == WS_AWAIT_PAUSE && now - since >= LULL_NS) __sync_fetch_and_add(&peer->pauses, 1);
  connection->waited_ns += now - since;
  __u64* waited = connection->owner ? flow_of(connection) : NULL;
  if (waited) __sync_fetch_and_add(waited, now - since);
}

static __always_inline void add_delay(struct ws_delay* delay, __u64 ns) {
  __sync_fetch_and_add(&delay->total_ns, ns);
  __sync_fetch_and_add(&delay->packets, 1);
}

static __always_inline void observe_since_sent(struct ws_histogram* histogram,
                                               const struct ws_connection* connection, __u64 now) {
  if (connection->sent_ns && now > connection->sent_ns)
    observe(histogram, now - connection->sent_ns);
}

// In nanoseconds; hours while there has been no sample.
static __always_inline __u64 lowest_rtt(const struct tcp_sock* tcp) {
  return tcp->rtt_min.s[0].v * 1000ULL;
}

static __always_inline bool is_one_way(const struct tcp_sock* tcp) {
  return BPF_CORE_READ(tcp, bytes_received) <= 1 &&  // the SYN
         BPF_CORE_READ(tcp, data_segs_out) > MOST_SEGMENTS_IN_FIRST_REQUEST;
}

// Whether the time since the last write is a wait even if no reply ever comes.
static __always_inline bool is_owed_a_reply(const struct ws_connection* connection) {
  return connection->awaiting_reply && connection->sent_ns && !connection->may_need_no_reply;
}

static __always_inline __u32 awaited_while_sending(const struct tcp_sock* tcp) {
  if (BPF_CORE_READ(tcp, retrans_out) || BPF_CORE_READ(tcp, sacked_out)) return WS_AWAIT_GAP;
  const bool window_shut = BPF_CORE_READ(tcp, snd_una) == BPF_CORE_READ(tcp, snd_nxt) &&
                           BPF_CORE_READ(tcp, snd_wnd) < BPF_CORE_READ(tcp, mss_cache);
  return window_shut ? WS_AWAIT_PAUSE : WS_AWAIT_SEND;
}

// WS_AWAIT_COUNT if the client was not waiting.
static __always_inline __u32 awaited_until_segment(const struct ws_connection* connection,
                                                   const struct tcp_sock* tcp, __u64 now) {
  const __u64 silence = now - connection->since_ns;
  if (tcp->out_of_order_queue.rb_node) return WS_AWAIT_GAP;
  if (tcp->write_seq != tcp->snd_nxt) return awaited_while_sending(tcp);
  const bool awaits_first_byte = connection->awaiting_reply && !connection->mid_reply;
  if (!awaits_first_byte && tcp->copied_seq != tcp->rcv_nxt) return WS_AWAIT_COUNT;  // it can read
  const bool is_long = silence >= TIMEOUT_NS + TIMEOUT_ROUND_TRIPS * lowest_rtt(tcp);
  const bool is_due = connection->awaiting_reply || connection->mid_reply || !connection->sent_ns ||
                      silence < LONGEST_PAUSE_NS;
  if (is_long && is_due && ws_is_recovering(connection)) return WS_AWAIT_GAP;
  if (awaits_first_byte) return WS_AWAIT_FIRST_BYTE;
  if (!connection->mid_reply) return silence < LONGEST_PAUSE_NS ? WS_AWAIT_PAUSE : WS_AWAIT_COUNT;
  if (silence < LULL_NS) return WS_AWAIT_STREAM;
  return is_long ? WS_AWAIT_TIMEOUT : WS_AWAIT_LULL;
}

static __always_inline void note_data(struct ws_connection* connection, struct ws_peer* peer,
                                      const struct tcp_sock* tcp, const struct tcp_skb_cb* segment,
                                      __u32 length, __u64 now) {
  if (connection->awaiting_reply && !connection->mid_reply) {
    const __u64 lowest = lowest_rtt(tcp);
    // Data that comes sooner than a round trip was already on its way, and is no reply.
    if (!connection->may_need_no_reply || now - connection->sent_ns >= lowest) {
      observe_since_sent(&peer->first_byte, connection, now);
    }
    if (!peer->lowest_rtt_ns || lowest < peer->lowest_rtt_ns) peer->lowest_rtt_ns = lowest;
    connection->awaiting_reply = false;
    connection->reply_bytes = 0;
  }
  if (connection->reply_bytes < WS_LONG_REPLY && connection->reply_bytes + length >= WS_LONG_REPLY)
    __sync_fetch_and_add(&peer->long_replies, 1);
  connection->reply_bytes += length;

  const bool had_gap = tcp->out_of_order_queue.rb_node != NULL;
  const bool is_ahead = (__s32)(segment->seq - tcp->rcv_nxt) > 0;
  if (is_ahead && !had_gap) __sync_fetch_and_add(&peer->gaps, 1);
  connection->has_gap = had_gap || is_ahead;  // a read says when it is filled
  // Offloads join segments, so a full one is any multiple of the usual size.
  const __u32 usual = tcp->inet_conn.icsk_ack.rcv_mss;
  const __u32 calm = connection->calm + (length > usual ? length / usual : 1);
  connection->calm = connection->has_gap ? 0 : calm < WS_LONG_CALM ? calm : WS_LONG_CALM;
  connection->has_unread = connection->client && tcp->copied_seq != tcp->rcv_nxt;
  if (had_gap && !is_ahead) return;  // it fills a gap, so is not the reply's end
  connection->mid_reply = length % usual == 0 || length % tcp->mss_cache == 0;
  connection->pushed = (segment->tcp_flags & TCP_FLAG_PSH) != 0;
}

static __always_inline __u32 data_in(const struct sk_buff* skb) {
  const struct tcp_skb_cb* segment = (const void*)skb->cb;
  return segment->end_seq - segment->seq - (segment->tcp_flags & TCP_FLAG_FIN);
}

static __always_inline void note_segment(struct ws_connection* connection, struct ws_peer* peer,
                                         const struct tcp_sock* tcp, const struct sk_buff* skb,
                                         __u64 now) {
  const struct tcp_skb_cb* segment = (const void*)skb->cb;
  const __u32 length = data_in(skb);
  connection->connecting = false;  // in case the kernel skipped that hook
  if (length || (__s32)(segment->ack_seq - tcp->snd_una) > 0) connection->heard_ns = now;
  // The peer has timed out for want of our ACK. A keep-alive may carry one old byte.
  const __s32 beyond = (__s32)(segment->end_seq - tcp->rcv_nxt);
  const bool is_new = length && beyond > 0;
  if (length > 1 && !is_new) {
    __sync_fetch_and_add(&peer->repeats, 1);
    connection->calm = 0;
  }
  if (is_new || connection->awaiting_reply || (length && ws_is_waiting(connection)))
    charge(connection, peer, awaited_until_segment(connection, tcp, now), now);
  if (connection->awaiting_ack && segment->ack_seq == tcp->snd_nxt) {
    // Only a bare ACK times the path. One that comes with the reply includes the server's work,
    // which is also why TCP's srtt is of no use here.
    if (!length) observe_since_sent(&peer->round_trip, connection, now);
    connection->awaiting_ack = false;
  }
  if (!is_new) return;
  note_data(connection, peer, tcp, segment, length, now);
  struct socket_totals totals = TOTALS_OF(tcp, LOAD);
  if (segment->seq == tcp->rcv_nxt) totals.received += length;  // TCP is about to add them
  count_bytes(connection, peer, totals);
}

static __always_inline void note_connected(struct ws_connection* connection, struct ws_peer* peer,
                                           const struct tcp_sock* tcp, __u64 now) {
  charge(connection, peer, WS_AWAIT_CONNECT, now);
  observe_since_sent(&peer->connect, connection, now);
  connection->written = BPF_CORE_READ(tcp, snd_nxt);
  connection->connecting = false;
}

// Verifiers do not let a packet's socket be cast to its TCP part, so this reads by helper.
static __always_inline void note_sending(struct ws_connection* connection, struct ws_peer* peer,
                                         const struct tcp_sock* tcp, __u64 now) {
  const __u32 written = BPF_CORE_READ(tcp, write_seq);
  const __u32 sent = BPF_CORE_READ(tcp, snd_nxt);
  if (connection->connecting || connection->closing || written == sent) return;  // no new data
  count_bytes(connection, peer, read_totals(tcp));
  const __u32 added = written - connection->written;
  const bool was_queued = (__s32)(connection->written - sent) > 0;
  const bool was_owed = is_owed_a_reply(connection);
  if (connection->pushed) connection->mid_reply = false;
  // The parts of one request follow each other at once.
  if (added > LONGEST_CONTROL_FRAME && !was_queued &&
      (connection->mid_reply || (was_owed && now - connection->sent_ns >= LULL_NS))) {
    __sync_fetch_and_add(&peer->overlapping, 1);
  }
  if (connection->mid_reply) {
    // Another request on a shared connection: the next segment charges this time.
  } else if (was_queued) {
    charge(connection, peer, awaited_while_sending(tcp), now);
  } else if (was_owed) {
    charge(connection, peer, WS_AWAIT_FIRST_BYTE, now);
  } else {
    connection->since_ns = connection->heard_ns = now;
    end_request(connection);
    // Its address may have an entry of its own by now, or there may be room for one.
    if (connection->pool != WS_POOL_ADDRESS && !connection->may_need_no_reply)
      place_peer(connection);
  }
  if (added) {
    const bool is_short = added <= LONGEST_CONTROL_FRAME;
    connection->may_need_no_reply =
        is_one_way(tcp) || (is_short && connection->has_long_requests && !was_owed);
    connection->has_long_requests |= !is_short;
  }
  connection->written = written;
  connection->sent_ns = now;
  connection->awaiting_reply = connection->awaiting_ack = true;
}

static __always_inline void note_retransmission(struct ws_connection* connection,
                                                struct ws_peer* peer, __u32 segments, __u64 now) {
  // A server with a full backlog drops SYNs, so they alone do not show a lossy path.
  if (connection->connecting) return charge(connection, peer, WS_AWAIT_TIMEOUT, now);
  charge(connection, peer, WS_AWAIT_GAP, now);
  __sync_fetch_and_add(&peer->retransmits, segments);
  connection->calm = 0;
  connection->awaiting_ack = false;  // an ACK could now be for either copy
}

// The connection is closing, so any wait in progress ends here. Its bytes count until it has
// closed.
static __always_inline void note_closing(struct ws_connection* connection, struct ws_peer* peer,
                                         const struct tcp_sock* tcp, __u64 now) {
  count_bytes(connection, peer, TOTALS_OF(tcp, LOAD));
  if (connection->closing) return;
  if (connection->connecting) charge(connection, peer, WS_AWAIT_CONNECT, now);
  if (is_owed_a_reply(connection)) charge(connection, peer, WS_AWAIT_FIRST_BYTE, now);
  end_request(connection);
}

// These guess from TCP's own state, for a connection that was made before watching began.
static __always_inline bool seems_lossy(const struct tcp_sock* tcp) {
  return (__u64)BPF_CORE_READ(tcp, rcv_ooopack) * WS_LONG_CALM > BPF_CORE_READ(tcp, data_segs_in);
}

static __always_inline bool seems_to_await_reply(const struct tcp_sock* tcp) {
  const __u32 sent = BPF_CORE_READ(tcp, lsndtime);
  const __s32 later = (__s32)(sent - BPF_CORE_READ(tcp, inet_conn.icsk_ack.lrcvtime));
  if (!BPF_CORE_READ(tcp, bytes_sent) || later < 0 || is_one_way(tcp)) return false;
  if (later > 0 || BPF_CORE_READ(tcp, snd_una) != BPF_CORE_READ(tcp, write_seq)) return true;
  // These times are in jiffies, so a request often shares one with a reply. The request came last
  // if no data has followed its ACK, unless that is the far later answer to a keep-alive.
  return BPF_CORE_READ(tcp, snd_wl1) == BPF_CORE_READ(tcp, rcv_nxt) &&
         BPF_CORE_READ(tcp, rcv_tstamp) - sent < LONGEST_ACK_DELAY_JIFFIES;
}
