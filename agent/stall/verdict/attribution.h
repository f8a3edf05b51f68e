// Turns what a rank's loader was doing into reasons. These are the rules of all reasons but a
// trainer's own copies (gpu/losses.h) and those that divide a server's wait (peer_evidence.h).
//
// A wait with several causes is shared out by how much of it each would give back if it were
// removed. For a wait on a file the rules run in order, and each takes its share of what is left:
// an I/O limit, an RDMA port, a hang, memory, a neighbour, the servers, and last the device or
// mount itself.
//
// Limit: the evidence is for a whole tick, so every wait of one kind in it is divided alike.
#pragma once

#include "stall/verdict/evidence.h"

namespace whystall {

struct Attribution {
  std::map<Blame, double> charges;  // they add up to the parts that are losses
  std::map<Hop, Histogram> latencies;
  std::map<PeerId, double> undecided;  // seconds that only probes could place
};

Attribution attribute(const RankContext& context);

}  // namespace whystall
