#pragma once

#include "collect/bpf/idle_entries.h"
#include "frame/remote.h"
#include "host/namespaces.h"

struct net_bpf;

namespace whystall {

// Reads the peers and flows of bpf/net.bpf.c, and adds the waits that have not ended yet.
class PeerReader {
 public:
  PeerReader(net_bpf& bpf, const NetworkNamespaces& namespaces);

  Result<> read(RemoteCounters& into);
  Result<> forget_all();

 private:
  // Counted from when the last connection closed, or in a crowded table from when it last waited.
  static constexpr Nanos kIdleLimit = 10 * kSecond;

  net_bpf& bpf_;
  const NetworkNamespaces& namespaces_;
  bool is_crowded_ = false;
  IdleEntries<PeerId> idle_peers_{kIdleLimit};
  IdleEntries<FlowKey> idle_flows_{kIdleLimit};
};

}  // namespace whystall
