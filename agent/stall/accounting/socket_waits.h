// Names the TCP peers behind a thread's sleeps.
//
// A sleep does not say which connection it was for, so it is shared out by how long the thread's
// connections waited for each peer in the same tick. A sleep in an event loop may not be for a
// socket at all, so it counts only as far as those waits cover it.
//
// Limits: UDP sockets, and connections that the job accepted, have no peer.
#pragma once

#include "frame/remote.h"
#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

// Each peer's share of the time `waited`. If any peer sent something in the tick, the silent ones
// get no share, since a connection that is never answered may be a log's or a long poll. One
// that has just fallen silent keeps its share if it may be another address of a store that answers.
std::map<PeerId, double> shares_of_peers(const std::map<PeerId, double>& waited,
                                         const RemoteCounters& tick);

// How long watched threads waited on the filesystem, in waits that have ended.
double seconds_on(DeviceId filesystem, const NodeCounters& counters);

class SocketWaits {
 public:
  SocketWaits(const TaskTable& tasks, const RemoteCounters& counters, Span tick)
      : tasks_(tasks), counters_(counters), tick_(tick) {}

  // The part of `seconds` of this sleep that was for sockets, by peer.
  TimeByState of_sleep(Tid tid, const Wait& wait, double seconds) const;

 private:
  struct Awaited {
    std::map<PeerId, double> shares;
    double share_of_events = 0;  // of its sleeps in event loops, the part that was for peers
    bool heard = false;          // from any of those peers
  };
  const Awaited& awaited_by(Tid tid) const;

  const TaskTable& tasks_;
  const RemoteCounters& counters_;
  Span tick_;
  mutable std::map<Tid, Awaited> known_;
};

}  // namespace whystall
