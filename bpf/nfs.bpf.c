// NFS calls by mount, server and operation. It is loaded once the modules are.
#include "lib/meter.h"
#include "mounts.h"
#include "net/connections.h"
#include "whystall/mounts.h"

#include <bpf/bpf_tracing.h>

char LICENSE[] SEC("license") = "Dual BSD/GPL";

enum { TRANSPORT_TCP = IPPROTO_TCP, TRANSPORT_TCP_TLS = 258 };

__u32 following;  // as in net.bpf.c

HASH_MAP(calls, struct ws_rpc_key, struct ws_rpc_stats, 512);

// From RPC client to filesystem. A call names only its client, which does not point back at the
// filesystem, so the pairs are learned from the tracepoints that have an inode.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4096);
  __type(key, const struct rpc_clnt*);
  __type(value, __u32);
} filesystems SEC(".maps");

static const struct ws_rpc_stats no_calls;

static __always_inline void learn_filesystem(const struct inode* inode) {
  const struct super_block* super = BPF_CORE_READ(inode, i_sb);
  const struct nfs_server* server = BPF_CORE_READ(super, s_fs_info);
  const struct rpc_clnt* client = BPF_CORE_READ(server, client);
  const __u32 filesystem = BPF_CORE_READ(super, s_dev);
  const __u32* known = bpf_map_lookup_elem(&filesystems, &client);
  if (client && (!known || *known != filesystem)) {
    bpf_map_update_elem(&filesystems, &client, &filesystem, 0);
  }
}

// Most replies other than those to reads and writes refresh an inode.
SEC("tp_btf/nfs_refresh_inode_enter")
int BPF_PROG(learn_from_inode, const struct inode* inode) {
  METERED(WS_EXPENSE_OTHER);
  if (inode) learn_filesystem(inode);
  return 0;
}

SEC("tp_btf/nfs_initiate_read")
int BPF_PROG(learn_from_read, const struct nfs_pgio_header* header) {
  METERED(WS_EXPENSE_OTHER);
  if (header) learn_filesystem(BPF_CORE_READ(header, inode));
  return 0;
}

SEC("tp_btf/nfs_initiate_write")
int BPF_PROG(learn_from_write, const struct nfs_pgio_header* header) {
  METERED(WS_EXPENSE_OTHER);
  if (header) learn_filesystem(BPF_CORE_READ(header, inode));
  return 0;
}

static __always_inline void read_server(const struct rpc_xprt* transport, struct ws_endpoint* out) {
  struct {
    __u16 family;
    __be16 port;
    __be32 ipv4;
    __be32 ipv6[4];
  } address = {};
  bpf_core_read(&address, sizeof(address), &transport->addr);
  out->netns = BPF_CORE_READ(transport, xprt_net, ns.inum);
  out->port = bpf_ntohs(address.port);
  if (address.family == AF_INET6) {
    __builtin_memcpy(out->address, address.ipv6, sizeof(out->address));
  } else {
    set_ipv4(out, address.ipv4);
  }
}

// With nconnect there are several connections, which all have the one peer.
static __always_inline void follow_transport(const struct rpc_xprt* transport) {
  const struct sock* sk = BPF_CORE_READ((const struct sock_xprt*)transport, inet);
  if (!sk || bpf_map_lookup_elem(&connections, &sk)) return;
  if (BPF_CORE_READ(sk, __sk_common.skc_state) == TCP_ESTABLISHED)
    follow(sk, 0, 0, bpf_ktime_get_ns());
}

SEC("tp_btf/rpc_stats_latency")
int BPF_PROG(time_call, const struct rpc_task* task, __s64 backlog, __s64 round_trip, __s64 total) {
  METERED(WS_EXPENSE_OTHER);
  if (!task || backlog < 0 || round_trip < 0 || total < 0) return 0;
  const struct rpc_clnt* client = BPF_CORE_READ(task, tk_client);
  const struct rpc_xprt* transport = BPF_CORE_READ(task, tk_xprt);
  const __u32* filesystem = bpf_map_lookup_elem(&filesystems, &client);
  if (!filesystem || !transport) return 0;  // locks, leases and the like

  const int protocol = BPF_CORE_READ(transport, xprt_class, ident);
  struct ws_rpc_key key = {*filesystem, protocol == TRANSPORT_TCP || protocol == TRANSPORT_TCP_TLS};
  read_server(transport, &key.server);
  bpf_probe_read_kernel_str(key.operation, sizeof(key.operation),
                            BPF_CORE_READ(task, tk_msg.rpc_proc, p_name));
  if (following && key.over_tcp) follow_transport(transport);

  struct ws_rpc_stats* stats = find_or_add(&calls, &key, &no_calls);
  if (!stats) return 0;
  stats->peer = peer_id(&key.server, 0);
  observe(&stats->backlog, backlog);
  observe(&stats->round_trip, round_trip);
  observe(&stats->total, total);
  return 0;
}
