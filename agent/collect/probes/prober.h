#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "frame/remote.h"
#include "host/namespaces.h"

namespace whystall {

// Times the round trip to a few peers from their clients' namespaces, on a thread of its own. It
// sends eight probes a second in all, and stops by itself unless it is aimed again.
class Prober {
 public:
  Prober(const NetworkNamespaces& namespaces, bool allowed)
      : namespaces_(namespaces), allowed_(allowed) {}

  void allow(bool allowed) { allowed_ = allowed; }
  void aim(const std::map<PeerId, Endpoint>& peers);

  // Running totals. A peer that could not be probed has an entry that says why.
  std::map<PeerId, ProbeCounters> read();

 private:
  struct Target {
    Endpoint endpoint;
    std::shared_ptr<Descriptor> netns;
  };
  struct Pending {
    PeerId peer = 0;
    Nanos deadline = 0;
    Descriptor socket;
  };

  void run(const std::stop_token& stop);
  void send_next(std::vector<Pending>& pending);
  void await_answers(std::vector<Pending>& pending, Nanos until);
  void note_answer(PeerId peer, Nanos round_trip);

  const NetworkNamespaces& namespaces_;
  bool allowed_;
  std::mutex mutex_;
  std::map<PeerId, Target> targets_;
  Nanos aimed_at_ = 0;
  Nanos next_send_ = 0;
  PeerId last_probed_ = 0;
  std::map<PeerId, ProbeCounters> counters_;
  std::map<PeerId, std::deque<Nanos>> last_answers_;
  std::map<PeerId, Nanos> wanted_at_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
