// Tells server from network from node, for one peer, from the client's side alone.
//
// TCP's own srtt cannot: a server that answers within 40 ms sends its ACK with the reply, so its
// time counts as the network's. The round trip is taken from handshakes, from ACKs that came alone
// and too soon to have been held back, or else from probes.
#pragma once

#include <map>

#include "frame/remote.h"
#include "stall/model/reason.h"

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

  double transfer_share = 0;  // of all the waiting
  double gap_share = 0;

  // They add up to 1, unless nothing is known.
  std::map<Reason, double> shares;
};

// On a connection that carries several requests at once, the time for each is not to be seen from
// the outside: `call_seconds` then gives it.
PeerEvidence weigh_peer(const RemoteCounters& counters, PeerId id, double call_seconds);

}  // namespace whystall
