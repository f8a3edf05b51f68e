// Groups the peers that behave as one service, such as the many addresses of an object store. Each
// of those has too little traffic to be judged by, and cannot be probed often enough.
//
// Peers are grouped only if they have one job, one namespace and one port. They are kept apart if
// they lie in a few different networks, or differ widely in how soon or how much they answer. A
// peer that takes much of the waiting with few of the requests stands alone.
//
// Limit: two services that are alike in all of this are one.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "frame/remote.h"

namespace whystall {

struct Service {
  PeerId lead = 0;  // the member that is blamed and probed for all
  std::vector<PeerId> members;
  PeerCounters counters;  // their sum, under the lead's address and the network that holds them all
  std::optional<ProbeCounters> probes;

  // Whether it is the sum of those that found no room, which have nothing in common.
  bool is_the_rest() const { return counters.endpoint.address.empty(); }
};

// With the waits that have not ended.
double seconds_waited_for(const PeerCounters& peer);

class Services {
 public:
  explicit Services(const RemoteCounters& counters) : counters_(counters) {}

  const Service* of(PeerId peer) const;  // null if it has no counters

 private:
  const RemoteCounters& counters_;
  mutable std::map<PeerId, std::shared_ptr<const Service>> known_;
};

}  // namespace whystall
