// Sends probes along each flow at an even pace, and matches the answers to them.
//
// It learns how long each flow's path is as it goes, and probes no further. A probe has exactly one
// outcome: an answer within the time-out, or a loss. Without root, some routers' answers cannot be
// matched to a probe; the tracer then falls back to one probe at a time, which is much slower.
#pragma once

#include <functional>
#include <limits>
#include <random>
#include <set>

#include "path/probe/channel.h"
#include "path/probe/pending.h"

namespace whystall {

// An answer is awaited for this many times the worst round trip so far, which leaves room for
// jitter.
inline constexpr int kRoundTripsOfPatience = 3;
// Twenty rounds a second, so that ten seconds give 200 probes for each hop of each flow.
inline constexpr Nanos kUsualProbeInterval = 50 * kMillisecond;
// Probes a second, at most: enough for that interval with 16 flows over four hops.
inline constexpr double kUsualProbeRate = 1500;

struct Pace {
  Nanos interval = 0;  // between rounds; a round has a probe for each hop of each flow
  double rate = 0;     // probes a second, at most: it stretches the rounds
  // The run ends when either of these two is reached.
  std::uint64_t rounds = std::numeric_limits<std::uint64_t>::max();
  Nanos duration = std::numeric_limits<Nanos>::max() / 2;
  std::set<int> ttls;  // empty for all
  // The flows of one round. A flow that is listed more often gets more probes. If empty, each flow
  // has one turn.
  std::vector<FlowId> turns;
};

// Returns false to end a run. It is called at least ten times a second.
using KeepGoing = std::function<bool()>;

class Tracer {
 public:
  Tracer(TraceSettings settings, Channel channel);

  const ProbeShape& shape() const { return channel_.shape(); }
  Nanos worst_round_trip() const { return worst_round_trip_; }

  // Returns the time spent sending. If it is stopped, the probes in flight have no outcome.
  Result<Nanos> run(const Pace& pace, const std::function<void(const ProbeOutcome&)>& on_outcome,
                    const KeepGoing& keep_going);

 private:
  struct Run;

  Result<bool> send_round(Run& run);
  Result<> send(Run& run, FlowId flow, int ttl);
  void listen_until(Run& run, Nanos time, bool or_until_all_answered = false);
  void settle(Run& run, Nanos patience);
  void take(Run& run, const Reply& reply);

  int last_ttl(FlowId flow) const;
  Nanos spacing(const Pace& pace) const;
  Nanos grace() const;

  TraceSettings settings_;
  Channel channel_;
  std::mt19937 random_;
  std::uint32_t serial_;
  PendingProbes pending_;
  std::map<FlowId, FlowExtent> extents_;
  int target_ttl_ = 0;  // the lowest at which any flow arrives
  Nanos worst_round_trip_ = 0;
  // Without root, a router that quotes no payload leaves only the order to match its answers by.
  bool one_at_a_time_ = false;
};

}  // namespace whystall
