#pragma once

#include <set>

#include "collect/bpf/sparse_map.h"
#include "collect/net/accounts.h"
#include "frame/remote.h"
#include "host/namespaces.h"

struct net_bpf;

namespace whystall {

// Reads the peers and flows of bpf/net.bpf.c, and adds the waits that have not ended yet. It frees
// the entries that are idle, and those that a job holds beyond its share.
class PeerReader {
 public:
  PeerReader(net_bpf& bpf, const NetworkNamespaces& namespaces, NetAccounts& accounts);

  // For when the programs of another object have added to the connections.
  void search_again() { connections_.forget_keys(); }
  Result<> read(RemoteCounters& into);
  Result<> forget_all();

 private:
  struct Use {
    std::uint64_t waited = 0;
    std::uint64_t received = 0;
    Nanos last = 0;
  };
  struct Tick;

  Result<> read_connections(Tick& tick);
  Result<> read_peers(Tick& tick, RemoteCounters& into);
  Result<> read_flows(Tick& tick, RemoteCounters& into);
  void put_peer(PeerId id, const ws_peer& raw, RemoteCounters& into) const;
  void free_peer(PeerId id, RemoteCounters& into);
  void keep_to_shares(Tick& tick, RemoteCounters& into);
  void add_unfinished(Tick& tick, RemoteCounters& into) const;

  net_bpf& bpf_;
  const NetworkNamespaces& namespaces_;
  NetAccounts& accounts_;
  SparseMap<__u64, ws_connection> connections_;
  SparseMap<ws_flow_key, __u64> flows_;
  std::map<PeerId, Use> peer_uses_;
  std::map<FlowKey, Use> flow_uses_;
  // The totals of freed peers, for as long as they are back by the next tick.
  std::map<PeerId, PeerCounters> freed_;
};

}  // namespace whystall
