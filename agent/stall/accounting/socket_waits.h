// Names the peers behind a thread's sleeps. A sleep in an event loop does not say what it is for,
// so it is matched with the time for which the thread's connections awaited something.
#pragma once

#include "frame/remote.h"
#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

// Each peer's share of an owner's waits. Those that sent something leave none for the silent: a
// connection that is never answered may be a log's, or a long poll.
std::map<PeerId, double> shares_of_peers(const std::map<PeerId, double>& waited,
                                         const RemoteCounters& tick);

class SocketWaits {
 public:
  SocketWaits(const TaskTable& tasks, const RemoteCounters& counters, Span tick)
      : tasks_(tasks), counters_(counters), tick_(tick) {}

  // The part of `seconds` of this sleep that was for sockets, by peer.
  TimeByState of_sleep(Tid tid, const Wait& wait, double seconds) const;

 private:
  struct Awaited {
    std::map<PeerId, double> shares;
    double share_of_events = 0;
    bool heard = false;
  };
  const Awaited& awaited_by(Tid tid) const;

  const TaskTable& tasks_;
  const RemoteCounters& counters_;
  Span tick_;
  mutable std::map<Tid, Awaited> known_;
};

}  // namespace whystall
