// Follows a wait to the servers behind it: straight from a socket, or through NFS or a FUSE daemon.
//
// A wait on a mount is passed on only as far as the mount's NFS calls, or its daemon's own waits
// for its peers, cover it in the ticks nearby. The rest stays with the mount.
//
// Limits: a daemon's readahead, and its work for others, count as waits for its peers, so a verdict
// is in doubt where it waits more than the job. Mounts that do not use TCP, and pNFS data servers,
// are not followed.
#pragma once

#include <vector>

#include "stall/verdict/evidence.h"
#include "stall/verdict/peer_evidence.h"

namespace whystall {

struct WaitSource {
  PeerId peer = 0;        // the lead of its service
  double share = 0;       // of the wait; what the sources leave is the client's or the daemon's own
  bool silent = false;    // it has stopped answering
  bool hangs = false;     // it answers others, but not this request
  bool recovers = false;  // it would be one of those two, but loss explains the silence
};

std::vector<WaitSource> sources_of(const RankContext& context, const Activity& activity);

PeerEvidence evidence_on(PeerId peer, const Activity& activity, const RankContext& context);

// How many times as long as the mount's users its daemon waited for peers. 0 if it has no daemon.
double daemon_overlap(const RankContext& context, DeviceId filesystem);

}  // namespace whystall
