#pragma once

#include "stall/verdict/evidence.h"

namespace whystall {

struct Attribution {
  std::map<Blame, double> charges;  // they add up to the stall and the checkpoint time
  std::map<Hop, Histogram> latencies;
  std::map<PeerId, double> undecided;
};

// Picks the reasons for what a rank's ledger holds. A wait with several causes is shared out by
// how much of it each would give back if it were removed.
Attribution attribute(const RankContext& context);

}  // namespace whystall
