// What a trace adds to a verdict that blames the network.
#pragma once

#include "path/model/path.h"
#include "path/model/peer_trace.h"
#include "stall/model/report.h"

namespace whystall {

// At most two, those of the worst jobs first.
std::vector<Endpoint> peers_to_trace(const Report& report);

// Puts the judged trace into the report, and its findings into the verdicts that blame that peer.
void add_trace(const PeerTrace& trace, Report& report);

}  // namespace whystall
