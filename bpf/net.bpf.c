// The hooks of two measurements: how long packets take through this host (net/stages.h), and what
// watched jobs wait for from their TCP peers (net/waits.h). They share hooks, since even an empty
// hook costs something on every packet. Neither packets nor their headers are read.
//
// A connection is followed from when a watched thread or a FUSE daemon makes it or reads from it,
// or the iterator finds it. Accepted connections are left out, and so are those of collectives
// whose threads have names.
#include "lib/meter.h"
#include "lib/names.h"
#include "net/drops.h"
#include "net/receiving.h"
#include "net/rests.h"
#include "net/sending.h"
#include "sched/thread.h"
#include "whystall/library_threads.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

// Arguments that the tracepoints gained in Linux 5.17 and 6.17.
const volatile __u32 drops_have_reasons;
const volatile __u32 retransmits_have_errors;

__u32 following;  // set while the hook that adds and removes connections is attached
__u32 has_daemons;

HASH_MAP(daemons, __u32, __u8, 256);  // the processes behind FUSE mounts that jobs wait on

static __always_inline void forget(const struct ws_connection* connection, const struct sock* sk) {
  struct ws_account* account = account_of(connection->client);
  if (!bpf_map_delete_elem(&connections, &sk)) count_use(account, WS_TABLE_CONNECTIONS, -1);
}

// If the kernel skipped the hook for a close, another socket may have the address by now.
static __always_inline struct ws_connection* followed(const struct sock* sk) {
  struct ws_connection* connection =
      following ? connection_to(sk->__sk_common.skc_dport, sk) : NULL;
  if (!connection) return NULL;
  const __u16 local_port = sk->__sk_common.skc_num;  // given up just before the close
  if (!connection->local_port) connection->local_port = local_port;
  if ((connection->local_port == local_port || !local_port) &&
      connection->endpoint.port == bpf_ntohs(sk->__sk_common.skc_dport)) {
    return connection;
  }
  forget(connection, sk);
  return NULL;
}

static __always_inline struct ws_connection* admit(const struct sock* sk, struct task_struct* task,
                                                   __u32 owner, __u64 now) {
  const __u32 client = client_of(task);
  if (!client) return NULL;
  struct ws_account* account = account_of(client);
  struct ws_connection* connection =
      has_room(account, WS_TABLE_CONNECTIONS) ? follow(sk, client, owner, now) : NULL;
  if (connection) {
    count_use(account, WS_TABLE_CONNECTIONS, 1);
  } else {
    turn_away(account);
  }
  return connection;
}

// Whether this is the server's end, which does not wait for replies. Only listeners have a backlog,
// and accepted sockets inherit its size.
static __always_inline bool was_accepted(const struct sock* sk) {
  return BPF_CORE_READ(sk, sk_max_ack_backlog) != 0;
}

// Collectives have peers by the hundred and fetch no input.
static __always_inline bool runs_collectives(const struct task_struct* task) {
#define MATCHES(prefix, talks_to_ranks) ((talks_to_ranks) && STARTS_WITH(task->comm, prefix)) ||
  return WS_LIBRARY_THREADS(MATCHES) false;
#undef MATCHES
}

// 0 for a task whose connections are not ours to follow.
static __always_inline __u32 as_owner(struct task_struct* task) {
  if (has_daemons) {
    const __u32 pid = process_id(task);
    if (bpf_map_lookup_elem(&daemons, &pid)) return pid;
  }
  const struct thread* thread = watched(task);
  return thread && !runs_collectives(task) ? thread->slice.tid : 0;
}

// The iterator cannot tell which thread uses a connection, so its first writer takes it over.
static __always_inline void note_writer(struct ws_connection* connection,
                                        const struct tcp_sock* tcp) {
  if (connection->sent_ns || !connection->owner ||
      BPF_CORE_READ(tcp, write_seq) == connection->written) {
    return;
  }
  const __u32 writer = as_owner(bpf_get_current_task_btf());
  if (writer) connection->owner = writer;
}

SEC("tp_btf/net_dev_queue")
int BPF_PROG(note_queue, struct sk_buff* skb) {
  METERED(WS_EXPENSE_CONNECTIONS);
  const struct net_device* dev = skb->dev;
  struct sock* sk = skb->skb_iif ? NULL : skb->sk;  // a forwarded packet has been seen before
  struct ws_connection* connection = sk ? followed(sk) : NULL;
  __u64 now = 0;
  if (connection) {
    now = bpf_ktime_get_ns();
    note_writer(connection, (const void*)sk);
    struct ws_peer* peer = peer_of(connection, now);
    // The hook for the handshake's end was skipped.
    if (peer && connection->connecting && sk->__sk_common.skc_state == TCP_ESTABLISHED)
      note_connected(connection, peer, (const void*)sk, now);
    if (peer) note_sending(connection, peer, (const void*)sk, now);
  }

  const bool queues = has_queue(dev);
  if (queues) offer_to_queue(skb);
  const bool stamped = sk && skb->tstamp && !is_stacked(dev) && sk->sk_protocol == IPPROTO_TCP;
  const __u32 weight = queues || stamped ? draw_weight() : 0;
  if (weight && stamped) {
    if (!now) now = bpf_ktime_get_ns();
    const __s64 took = (__s64)now - skb->tstamp;
    time_stage_on(dev, WS_STAGE_SEND, took > 0 ? took : 0, weight);
  }
  if (queues || connection) enter_queue(skb, connection, queues ? weight : 0, now);
  return 0;
}

SEC("tp_btf/net_dev_start_xmit")
int BPF_PROG(note_transmit, const struct sk_buff* skb, const struct net_device* dev) {
  METERED(WS_EXPENSE_BURSTS);
  take_from_queue(skb);
  if (has_queue(dev)) leave_queue(skb, dev);
  count_traffic(dev, skb->len, WS_SENT_BYTES);
  enter_driver(skb, dev);
  return 0;
}

SEC("tp_btf/net_dev_xmit")
int BPF_PROG(note_transmitted, struct sk_buff* skb, int result, struct net_device* dev) {
  METERED(WS_EXPENSE_STAGES);
  leave_driver(skb, dev);
  return 0;
}

// A driver hands each packet to the stack through one of these.
#define ON_ARRIVAL(tracepoint)                                 \
  SEC("tp_btf/" #tracepoint)                                   \
  int BPF_PROG(note_##tracepoint, const struct sk_buff* skb) { \
    METERED(WS_EXPENSE_STAGES);                                \
    arrive(skb);                                               \
    return 0;                                                  \
  }
ON_ARRIVAL(netif_rx)
ON_ARRIVAL(napi_gro_receive_entry)
ON_ARRIVAL(napi_gro_frags_entry)
ON_ARRIVAL(netif_receive_skb_entry)
ON_ARRIVAL(netif_receive_skb_list_entry)

SEC("tp_btf/netif_receive_skb")
int BPF_PROG(note_stack, struct sk_buff* skb) {
  METERED(WS_EXPENSE_BURSTS);
  enter_stack(skb);
  count_traffic(skb->dev, skb->len, WS_RECEIVED_BYTES);
  return 0;
}

SEC("tp_btf/tcp_probe")
int BPF_PROG(note_tcp_segment, struct sock* sk, const struct sk_buff* skb) {
  METERED(WS_EXPENSE_CONNECTIONS);
  struct received* slot = timed(address_of(skb));
  const __u64 on_node = slot && slot->stage == WS_STAGE_PROTOCOL ? enter_socket(slot) : 0;
  if (slot && !data_in(skb)) slot->packet = 0;  // nobody will read it
  struct ws_connection* connection = followed(sk);
  if (!connection) return 0;
  const struct tcp_sock* tcp = bpf_skc_to_tcp_sock(sk);
  const __u64 now = bpf_ktime_get_ns();
  struct ws_peer* peer = peer_of(connection, now);
  if (!tcp || !peer) return 0;
  if (on_node) add_delay(&peer->held_receiving, on_node);
  note_segment(connection, peer, tcp, skb, now);
  return 0;
}

// The reader is the connection's owner from now on.
static __always_inline void note_reader(const struct sock* sk, __u32 length) {
  struct task_struct* task = bpf_get_current_task_btf();
  const __u32 owner = as_owner(task);
  if (!owner || sk->__sk_common.skc_state != TCP_ESTABLISHED) return;
  const __u64 now = bpf_ktime_get_ns();
  struct ws_connection* connection = followed(sk);
  if (!connection && !was_accepted(sk)) connection = admit(sk, task, owner, now);
  if (!connection) return;
  connection->owner = owner;
  // Segments that came out of order, or whose hook was skipped, are counted here.
  const struct tcp_sock* tcp = (const void*)sk;
  connection->has_gap = BPF_CORE_READ(tcp, out_of_order_queue.rb_node) != NULL;
  connection->has_unread = BPF_CORE_READ(tcp, copied_seq) + length != BPF_CORE_READ(tcp, rcv_nxt);
  if (BPF_CORE_READ(tcp, bytes_received) > connection->bytes_received) {
    struct ws_peer* peer = peer_of(connection, now);
    if (peer) count_bytes(connection, peer, read_totals(tcp));
  }
  if (!connection->awaiting_reply) connection->since_ns = now;  // until now it had data to read
}

SEC("tp_btf/skb_copy_datagram_iovec")
int BPF_PROG(note_copy, const struct sk_buff* skb, int length) {
  METERED(WS_EXPENSE_CONNECTIONS);
  const struct sock* sk = skb->sk;
  if (!sk || sk->sk_protocol != IPPROTO_TCP) return 0;
  struct received* slot = timed(address_of(skb));
  if (slot && slot->stage == WS_STAGE_SOCKET) leave_socket(slot);
  if (following) note_reader(sk, length);
  return 0;
}

SEC("tp_btf/sk_data_ready")
int BPF_PROG(note_datagram, const struct sock* sk) {
  METERED(WS_EXPENSE_STAGES);
  if (sk->sk_protocol == IPPROTO_UDP) queue_datagram(sk);
  return 0;
}

SEC("tp_btf/sock_recv_length")
int BPF_PROG(note_datagram_read, struct sock* sk, int length, int flags) {
  METERED(WS_EXPENSE_STAGES);
  if (sk->sk_protocol == IPPROTO_UDP && length >= 0 && !(flags & (MSG_PEEK | MSG_ERRQUEUE))) {
    read_datagram(sk);
  }
  return 0;
}

// Before Linux 6.3 the two tracepoints above are missing. This one stands in for them, since a
// datagram is freed by the task that read it.
SEC("tp_btf/consume_skb")
int BPF_PROG(note_datagram_freed, struct sk_buff* skb) {
  METERED(WS_EXPENSE_STAGES);
  struct received* slot = skb->skb_iif ? timed(address_of(skb)) : NULL;
  if (!slot || slot->stage != WS_STAGE_PROTOCOL) return 0;
  struct task_struct* task = bpf_get_current_task_btf();
  if (!(task->flags & PF_KTHREAD) && acts_on_its_own(task, ctx)) leave_socket(slot);
  return 0;
}

// A packet that is cut up on its way never reaches a driver, and another will have its address.
SEC("tp_btf/consume_skb")
int BPF_PROG(note_cut_up, const struct sk_buff* skb) {
  METERED(WS_EXPENSE_OTHER);
  take_from_queue(skb);
  return 0;
}

SEC("tp_btf/kfree_skb")
int BPF_PROG(note_drop, struct sk_buff* skb) {
  METERED(WS_EXPENSE_OTHER);
  count_drop(skb, drops_have_reasons ? ctx[2] : 0);
  return 0;
}

SEC("tp_btf/tcp_retransmit_skb")
int BPF_PROG(note_retransmit, const struct sock* sk, const struct sk_buff* skb) {
  METERED(WS_EXPENSE_OTHER);
  if (retransmits_have_errors && (int)ctx[2]) return 0;
  const __u32 segments = ((const struct tcp_skb_cb*)skb->cb)->tcp_gso_segs;
  count_retransmits(sk, segments);
  struct ws_connection* connection = followed(sk);
  if (!connection || connection->closing) return 0;
  const __u64 now = bpf_ktime_get_ns();
  struct ws_peer* peer = peer_of(connection, now);
  if (peer) note_retransmission(connection, peer, segments, now);
  return 0;
}

SEC("tp_btf/tcp_retransmit_synack")
int BPF_PROG(note_synack_retransmit, const struct sock* sk) {
  METERED(WS_EXPENSE_OTHER);
  if (sk) count_retransmits(sk, 1);
  return 0;
}

SEC("tp_btf/inet_sock_set_state")
int BPF_PROG(follow_state, struct sock* sk, int old_state, int new_state) {
  METERED(WS_EXPENSE_OTHER);
  const struct tcp_sock* tcp = bpf_skc_to_tcp_sock(sk);
  if (!tcp) return 0;
  const __u64 now = bpf_ktime_get_ns();
  struct ws_connection* connection = followed(sk);
  if (new_state == TCP_SYN_SENT) {
    if (connection) forget(connection, sk);
    struct task_struct* task = bpf_get_current_task_btf();
    const __u32 owner = as_owner(task);
    connection = owner ? admit(sk, task, owner, now) : NULL;
    if (connection) connection->connecting = true;
    return 0;
  }
  if (!connection) return 0;
  struct ws_peer* peer = peer_of(connection, now);
  if (new_state == TCP_ESTABLISHED) {
    if (peer && connection->connecting) note_connected(connection, peer, tcp, now);
    connection->connecting = false;
    return 0;
  }
  if (peer) note_closing(connection, peer, tcp, now);
  connection->closing = true;
  if (new_state == TCP_CLOSE) forget(connection, sk);
  return 0;
}

// Finds the connections that were made before watching began. One that hangs would pass no hook.
SEC("iter/task_file")
int adopt_connections(struct bpf_iter__task_file* ctx) {
  struct task_struct* task = ctx->task;
  const struct file* file = ctx->file;
  if (!task || !file || (file->f_inode->i_mode & S_IFMT) != S_IFSOCK) return 0;
  const __u32 owner = as_owner(task);
  const struct socket* socket = BPF_CORE_READ(file, private_data);
  const struct sock* sk = BPF_CORE_READ(socket, sk);
  const __u32 family = BPF_CORE_READ(sk, __sk_common.skc_family);
  const __u32 state = BPF_CORE_READ(sk, __sk_common.skc_state);
  if (!owner || (family != AF_INET && family != AF_INET6) ||
      BPF_CORE_READ(sk, sk_protocol) != IPPROTO_TCP ||
      (state != TCP_ESTABLISHED && state != TCP_SYN_SENT) || was_accepted(sk)) {
    return 0;
  }
  if (connection_to(BPF_CORE_READ(sk, __sk_common.skc_dport), sk)) return 0;
  struct ws_connection* connection = admit(sk, task, owner, bpf_ktime_get_ns());
  if (!connection) return 0;
  connection->connecting = state == TCP_SYN_SENT;
  guess_state(connection, (const void*)sk);
  return 0;
}

static long catch_up_one(void* map, const struct sock* const* sk, struct ws_connection* connection,
                         void* unused) {
  catch_up(connection, *sk, bpf_ktime_get_ns());
  return 0;
}

// User space runs this in each tick of a rest.
SEC("raw_tp")
int catch_up_connections(void* ctx) {
  bpf_for_each_map_elem(&connections, catch_up_one, NULL, 0);
  return 0;
}
