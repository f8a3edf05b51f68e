// Puts the evidence and the advice for one cause into words.
#pragma once

#include "stall/verdict/evidence.h"
#include "stall/verdict/peer_evidence.h"

namespace whystall {

// How much faster the loader must be to keep up, with some room to spare.
double needed_speedup(const RankPeriod& rank);

// Rounded up to two significant digits, since an estimate should not look exact.
std::uint64_t round_up_estimate(double value);

// "raise num_workers from 2 to 7"
std::string more_workers(const RankPeriod& rank);

// The worker behind most of the stall, where there are enough others for that to be odd; else 0.
Tid straggler(const RankPeriod& rank);

// "nvme0n1 (/data)", or whichever of the two is known.
std::string describe_source(const RankContext& context, DeviceId disk, DeviceId filesystem);

PeerEvidence evidence_behind(const RankContext& context, const Blame& blame);

// Each fills in evidence and advice for the reasons that are its own, and leaves others alone.
void explain_storage(const RankContext& context, const Blame& blame, Cause& cause);
void explain_remote(const RankContext& context, const Blame& blame, Cause& cause);
void explain_node(const RankContext& context, const Blame& blame, Cause& cause);
void explain_copies(const RankContext& context, Cause& cause);

// On idle time that is no loss, waiting that is none, and throttling.
std::vector<std::string> notes_on_gpus(const RankContext& context);

}  // namespace whystall
