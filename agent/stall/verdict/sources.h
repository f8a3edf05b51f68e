// Follows a wait to the servers behind it: straight from a socket, or through NFS or a FUSE daemon.
#pragma once

#include <vector>

#include "stall/verdict/evidence.h"
#include "stall/verdict/peer_evidence.h"

namespace whystall {

struct WaitSource {
  PeerId peer = 0;
  double share = 0;     // of the wait; what the sources leave is the client's or the daemon's own
  bool silent = false;  // it has stopped answering
  bool hangs = false;   // it answers others, but not this request
};

std::vector<WaitSource> sources_of(const RankContext& context, const Activity& activity);

PeerEvidence evidence_on(PeerId peer, const Activity& activity, const RemoteCounters& counters);

}  // namespace whystall
