// Divides the waits for one service among the server, the network and this node, from the client's
// side alone. The wait for a reply is one round trip plus the server's time, so all turns on
// knowing the round trip.
//
// TCP's own srtt will not do: a server that answers within 40 ms sends its ACK with the reply, so
// its time counts as the network's. The round trip is taken from handshakes, from ACKs that came
// alone and too soon to have been held back, from probes, or else guessed. Of it, the time in this
// node's queues is host_network, the lowest seen is distance, and the rest is queueing.
//
// A silence as long as a retransmission time-out is the path's if the connection was recovering
// from a loss then, which BPF decides. Of the other silences, the path gets as many as its rate of
// loss would make, so a server that is slow for many requests keeps them.
//
// Limits: behind a proxy that ends TCP, all beyond it is the server. A queue that stays evenly full
// looks like distance.
#pragma once

#include <map>

#include "frame/remote.h"
#include "stall/model/reason.h"
#include "stall/verdict/services.h"

namespace whystall {

enum class RttSource : std::uint8_t { guess, handshakes, acks, probes };

struct PeerEvidence {
  const PeerCounters* peer = nullptr;
  const ProbeCounters* probes = nullptr;

  RttSource source = RttSource::guess;
  Histogram samples;
  bool needs_probes = false;  // passive evidence leaves the matter open

  // Seconds. The round trip is the sum of the next three.
  double rtt = 0;
  double distance = 0;
  double queued = 0;
  double held = 0;    // on this node
  double server = 0;  // for one request

  // Shares of all the waiting.
  double transfer_share = 0;  // for data in transit
  double gap_share = 0;       // for lost segments

  // They add up to 1, unless nothing is known.
  std::map<Reason, double> shares;
};

// Where a connection carries several requests at once, as with NFS, its traffic does not show how
// long each takes. `call_seconds` then gives that time, and is 0 otherwise.
PeerEvidence weigh_peer(const Service& service, double call_seconds);

// Whether its longest silence may be TCP backing off on a path that loses packets but is not cut.
bool loss_explains_silence(const Service& service);

}  // namespace whystall
