// The kernel's network types, as far as the programs read them. See vmlinux.h.
#pragma once

#include "vmlinux.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct net {
  struct ns_common ns;
};
typedef struct {
  struct net* net;
} possible_net_t;

struct Qdisc_ops {
  char id[16];
};
struct Qdisc {
  const struct Qdisc_ops* ops;
};
struct device {
  struct device* parent;
};
struct netdev_queue {
  struct net_device* dev;
};
struct net_device {
  char name[16];
  int ifindex;
  unsigned char lower_level;
  struct netdev_queue* _tx;
  struct Qdisc* qdisc;
  possible_net_t nd_net;
  struct device dev;
};

struct sk_buff {
  struct net_device* dev;
  struct sock* sk;
  __s64 tstamp;
  char cb[48];
  unsigned int len;
  int skb_iif;
  __be16 protocol;
};
struct sk_buff_head {
  struct sk_buff* prev;
  __u32 qlen;
};

struct in6_addr {
  union {
    __be32 u6_addr32[4];
  } in6_u;
};
struct sock_common {
  __be32 skc_daddr;
  __be16 skc_dport;
  __u16 skc_num;
  unsigned short skc_family;
  unsigned char skc_state;
  possible_net_t skc_net;
  struct in6_addr skc_v6_daddr;
};
struct dst_entry {
  struct net_device* dev;
};
struct sock {
  struct sock_common __sk_common;
  struct dst_entry* sk_dst_cache;
  struct sk_buff_head sk_receive_queue;
  __u16 sk_protocol;
  __u32 sk_max_ack_backlog;
};
struct socket {
  struct sock* sk;
};
struct udp_sock {
  struct sk_buff_head reader_queue;
};

struct inet_connection_sock {
  struct {
    __u32 lrcvtime;
    __u16 rcv_mss;
  } icsk_ack;
};
struct rb_root {
  struct rb_node* rb_node;
};
struct minmax_sample {
  __u32 v;
};
struct minmax {
  struct minmax_sample s[3];
};
struct tcp_sock {
  struct inet_connection_sock inet_conn;
  __u32 rcv_nxt, copied_seq, snd_nxt, snd_una, snd_wnd, write_seq, mss_cache;
  __u32 lsndtime, rcv_tstamp, snd_wl1, retrans_out, sacked_out;
  __u32 data_segs_in, data_segs_out, rcv_ooopack;
  __u64 bytes_sent, bytes_retrans, bytes_received;
  struct minmax rtt_min;
  struct rb_root out_of_order_queue;
};
struct tcp_skb_cb {
  __u32 seq, end_seq, ack_seq;
  __u16 tcp_gso_segs;
  __u8 tcp_flags;
};

#pragma clang attribute pop
