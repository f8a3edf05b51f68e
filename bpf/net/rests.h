// Keeps the followed connections up to date while the hooks on their packets rest.
#pragma once

#include "net/waits.h"

// For a connection whose packets have not been seen. Its state is guessed from TCP's own.
static __always_inline void guess_state(struct ws_connection* connection,
                                        const struct tcp_sock* tcp) {
  connection->awaiting_reply = seems_to_await_reply(tcp);
  connection->has_gap = BPF_CORE_READ(tcp, out_of_order_queue.rb_node) != NULL;
  if (seems_lossy(tcp)) connection->calm = WS_SHORT_CALM;
  if (BPF_CORE_READ(tcp, retrans_out)) connection->calm = 0;
  connection->sent_ns = 0;  // not known
}

// One that has had no traffic keeps its state, so a wait in progress goes on.
static __always_inline void catch_up(struct ws_connection* connection, const struct sock* sk,
                                     __u64 now) {
  const struct tcp_sock* tcp = (const void*)sk;
  const bool is_same =
      BPF_CORE_READ(sk, __sk_common.skc_num) == connection->local_port || !connection->local_port;
  const struct socket_totals totals = read_totals(tcp);
  // Segments will not do, since those that are sent again count too.
  const bool had_traffic =
      totals.sent > connection->bytes_sent || totals.received > connection->bytes_received;
  if (!is_same || connection->connecting || !had_traffic) return;
  connection->since_ns = connection->heard_ns = now;
  connection->waited_ns = 0;
  struct ws_peer* peer = peer_of(connection, now);
  if (peer) count_bytes(connection, peer, totals);
  connection->written = BPF_CORE_READ(tcp, write_seq);
  connection->mid_reply = connection->awaiting_ack = false;
  guess_state(connection, tcp);
}
