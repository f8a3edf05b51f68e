// A packet's way in: from the driver to the stack, through the protocol, and out of its socket.
#pragma once

#include "net/stages.h"

enum { MSG_PEEK = 0x2, MSG_ERRQUEUE = 0x2000 };

struct received {
  __u64 packet;
  __u64 since_ns;    // when the stage began
  __u64 arrival_ns;  // kept until delivery, since a forwarded packet arrives again
  struct device_id device;
  __u32 weight;
  __u32 stage;
};
SLOT_TABLE(received_packets, struct received, 13)

// No tracepoint says which datagram a read took. So a socket's datagrams are numbered as they
// queue, its reads are counted, and a timed datagram is kept under its number instead of its
// address.
struct udp_reader {
  __u64 socket;
  __u64 next_read;
};
SLOT_TABLE(udp_readers, struct udp_reader, 10)

static __always_inline struct received* timed(__u64 packet) {
  struct received* slot = slot_in_received_packets(packet);
  return slot && slot->packet == packet && slot->since_ns >= stamps_valid_from_ns ? slot : NULL;
}

// Every packet passes here first, so none inherits the slot of an earlier one at its address.
static __always_inline void arrive(const struct sk_buff* skb) {
  const struct net_device* dev = skb->dev;
  if (is_stacked(dev)) return;
  const __u64 packet = address_of(skb);
  struct received* slot = slot_in_received_packets(packet);
  if (!slot) return;
  const __u32 weight = draw_weight();
  if (!weight) {
    if (slot->packet == packet) slot->packet = 0;
    return;
  }
  slot->packet = packet;
  slot->since_ns = bpf_ktime_get_ns();
  slot->weight = weight;
  slot->stage = WS_STAGE_ARRIVAL;
  identify(&slot->device, dev);
}

static __always_inline void enter_stack(const struct sk_buff* skb) {
  struct received* slot = timed(address_of(skb));
  // No packet arrives timed during a rest, so this one has only the address of one that did.
  if (slot && !stage_weight) slot->packet = 0;
  if (!slot || !stage_weight || slot->stage != WS_STAGE_ARRIVAL) return;
  const __u64 now = bpf_ktime_get_ns();
  slot->arrival_ns = now - slot->since_ns;
  slot->since_ns = now;
  slot->stage = WS_STAGE_PROTOCOL;
}

// Returns the time that the packet has spent on this node.
static __always_inline __u64 enter_socket(struct received* slot) {
  const __u64 now = bpf_ktime_get_ns();
  const __u64 in_stack = now - slot->since_ns;
  time_stage(&slot->device, WS_STAGE_ARRIVAL, slot->arrival_ns, slot->weight);
  time_stage(&slot->device, WS_STAGE_PROTOCOL, in_stack, slot->weight);
  slot->since_ns = now;
  slot->stage = WS_STAGE_SOCKET;
  return slot->arrival_ns + in_stack;
}

static __always_inline void leave_socket(struct received* slot) {
  slot->packet = 0;
  // Where nothing marks the end of the protocol's work, it counts as waiting in the socket.
  if (slot->stage == WS_STAGE_PROTOCOL) {
    time_stage(&slot->device, WS_STAGE_ARRIVAL, slot->arrival_ns, slot->weight);
  }
  time_stage(&slot->device, WS_STAGE_SOCKET, bpf_ktime_get_ns() - slot->since_ns, slot->weight);
}

static __always_inline void queue_datagram(const struct sock* sk) {
  const __u32 queued = sk->sk_receive_queue.qlen;
  struct received* slot = queued ? timed(address_of(sk->sk_receive_queue.prev)) : NULL;
  const __u64 socket = address_of(sk);
  struct udp_reader* reader = slot_in_udp_readers(socket);
  if (!slot || !reader || slot->stage != WS_STAGE_PROTOCOL) return;
  enter_socket(slot);
  slot->packet = 0;
  // Numbers share one table, so each socket starts from a different one, made from the time.
  if (reader->socket != socket) *reader = (struct udp_reader){socket, slot->since_ns << 8};

  const __u32 ahead = queued - 1 + BPF_CORE_READ((const struct udp_sock*)sk, reader_queue.qlen);
  const __u64 place = reader->next_read + ahead;
  struct received* in_line = slot_in_received_packets(place);
  if (!in_line) return;
  *in_line = *slot;
  in_line->packet = place;
}

static __always_inline void read_datagram(const struct sock* sk) {
  const __u64 socket = address_of(sk);
  struct udp_reader* reader = slot_in_udp_readers(socket);
  if (!reader || reader->socket != socket) return;
  struct received* slot = timed(reader->next_read++);
  if (slot) leave_socket(slot);
}
