#include "stall/verdict/peer_evidence.h"

#include <utility>

#include "base/maps.h"

namespace whystall {
namespace {

constexpr std::uint64_t kFewestRoundTrips = 3;
constexpr double kSoonestDelayedAck = 0.035;
constexpr double kSoonestSecondSyn = 0.9;
constexpr double kShortestTimeout = 0.2;

// A queue or a distance below this is ordinary.
constexpr double kNoticeableDelay = 0.002;
constexpr double kOrdinaryJitter = 0.0003;
constexpr double kOrdinaryTimeOnNode = 0.0003;

constexpr double kWorthSettling = 0.15;  // of all the waiting
constexpr double kLossy = 0.1;           // of the transfer time
constexpr double kSteady = 0.25;         // from p10 to p90, against the median
constexpr double kSteadyJitter = 0.02;
constexpr double kLittleTransfer = 0.25;

// A peer's waits, grouped by what can explain them. Seconds.
struct Waits {
  double handshakes = 0;
  double replies = 0;  // a round trip and the server's work
  double pauses = 0;   // the sender had run dry
  double stalls = 0;   // it had not, but was silent for far longer than a round trip
  double lulls = 0;
  double flowing = 0;
  double lost = 0;
  bool is_lossy = false;

  double transfer() const { return flowing + lulls + lost; }
  double total() const { return handshakes + replies + pauses + stalls + transfer(); }
};

Waits group_waits(const PeerCounters& peer, bool is_shared) {
  using enum Awaited;
  Waits waits{peer.seconds(connect), peer.seconds(first_byte),
              peer.seconds(pause),   peer.seconds(timeout),
              peer.seconds(lull),    peer.seconds(send) + peer.seconds(stream),
              peer.seconds(gap)};
  // A lost tail leaves no gap, but for each of those many other losses do.
  const auto losses = static_cast<double>(peer.gaps + peer.retransmits);
  const auto move_to_lost = [&](double& from, double seconds) {
    seconds = std::min({seconds, from, losses * kShortestTimeout});
    from -= seconds;
    waits.lost += seconds;
  };
  move_to_lost(waits.stalls, waits.stalls);
  waits.is_lossy = waits.lost > 0 && waits.lost >= kLossy * waits.transfer();

  // Nor does a reply that is lost from its first segment, or from just after its header.
  if (waits.is_lossy && peer.first_byte.quantile(0.5) < kShortestTimeout / 2) {
    const std::uint64_t timed_out =
        peer.first_byte.count() - peer.first_byte.count_up_to(kShortestTimeout);
    move_to_lost(waits.replies, static_cast<double>(timed_out) * kShortestTimeout);
    if (ratio(waits.pauses, peer.pauses) >= kShortestTimeout / 2)
      move_to_lost(waits.pauses, waits.pauses);
  }
  // On a shared connection a pause is the wait for the next reply.
  if (is_shared) waits.replies += std::exchange(waits.pauses, 0);
  return waits;
}

class PeerWeigher {
 public:
  PeerWeigher(const PeerCounters& peer, PeerEvidence& evidence, double call_seconds)
      : peer_(peer),
        evidence_(evidence),
        is_shared_(call_seconds > 0),
        waits_(group_waits(peer, is_shared_)),
        reply_(is_shared_ ? call_seconds * share(waits_.replies, waits_.total())
                          : ratio(waits_.replies, peer.first_byte.count())) {}

  void run() {
    if (waits_.total() <= 0) return;
    evidence_.transfer_share = share(waits_.transfer(), waits_.total());
    evidence_.gap_share = share(waits_.lost, waits_.total());
    find_round_trip();
    divide_round_trip();
    divide_waits();
    evidence_.server = is_shared_
                           ? std::max(reply_ - evidence_.rtt, 0.0)
                           : ratio(value_in(evidence_.shares, Reason::slow_server) * waits_.total(),
                                   peer_.first_byte.count());
  }

 private:
  void find_round_trip() {
    // A sample must stand for the requests, or a quiet moment could speak for a busy one.
    const std::uint64_t enough = std::max(kFewestRoundTrips, peer_.first_byte.count() / 4);
    if (peer_.connect.count() >= enough && peer_.connect.quantile(0.5) < kSoonestSecondSyn) {
      evidence_.source = RttSource::handshakes;
      evidence_.samples = peer_.connect;
    } else if (peer_.round_trip.count() >= enough &&
               peer_.round_trip.quantile(0.75) < kSoonestDelayedAck) {
      evidence_.source = RttSource::acks;
      evidence_.samples = peer_.round_trip;
    }
    evidence_.rtt = evidence_.samples.quantile(0.5);
    if (evidence_.source != RttSource::guess || peer_.endpoint.is_loopback()) return;

    const bool has_seen_enough =
        peer_.first_byte.count() > kFewestRoundTrips || waits_.total() >= 1;
    // Losses settle nothing: only the round trip tells a bad link from a full queue.
    const double open = waits_.replies + waits_.transfer();
    evidence_.needs_probes = has_seen_enough && open >= kWorthSettling * waits_.total();
    if (evidence_.probes && evidence_.probes->answers.count() >= kFewestRoundTrips) {
      evidence_.source = RttSource::probes;
      evidence_.samples = evidence_.probes->answers;
      evidence_.rtt = evidence_.samples.mean();
      return;
    }
    // Where one reply takes long to flow, the next probably queues behind another for as long.
    const double flowing =
        waits_.is_lossy ? 0 : ratio(waits_.flowing + waits_.lulls, peer_.first_byte.count());
    evidence_.rtt = std::max({to_seconds(peer_.lowest_rtt), held(), std::min(flowing, reply_)});
  }

  double held() const {
    return std::max(peer_.held_sending.mean() + peer_.held_receiving.mean() - kOrdinaryTimeOnNode,
                    0.0);
  }

  // A queue rises and falls, drops packets, or slows the transfer. A delay that does none of these
  // is the route's, even if TCP remembers a shorter one.
  bool is_steady() const {
    const Histogram& samples = evidence_.samples;
    // A queue that bulk traffic keeps full moves by less than these buckets are wide.
    if (evidence_.source == RttSource::probes &&
        evidence_.probes->jitter.quantile(0.5) >
            std::max(kSteadyJitter * evidence_.rtt, kOrdinaryJitter)) {
      return false;
    }
    return evidence_.source != RttSource::guess && !waits_.is_lossy &&
           evidence_.transfer_share < kLittleTransfer &&
           samples.quantile(0.9) - samples.quantile(0.1) <= kSteady * samples.quantile(0.5);
  }

  void divide_round_trip() {
    evidence_.held = std::min(held(), evidence_.rtt);
    const double outside = evidence_.rtt - evidence_.held;
    double lowest = outside;
    if (peer_.lowest_rtt > 0) lowest = std::min(lowest, to_seconds(peer_.lowest_rtt));
    if (evidence_.source != RttSource::guess)
      lowest = std::min(lowest, evidence_.samples.quantile(0));
    evidence_.distance = is_steady() ? outside : lowest;
    evidence_.queued = outside - evidence_.distance;
  }

  void charge(Reason reason, double seconds) {
    if (seconds > 0) evidence_.shares[reason] += seconds / waits_.total();
  }

  void charge_delays(double seconds, double distance) {
    const double sum = distance + evidence_.queued + evidence_.held;
    if (sum <= 0) return charge(Reason::queueing, seconds);
    charge(Reason::distance, seconds * distance / sum);
    charge(Reason::queueing, seconds * evidence_.queued / sum);
    charge(Reason::host_network, seconds * evidence_.held / sum);
  }

  void divide_waits() {
    if (peer_.endpoint.is_loopback()) return charge(Reason::slow_server, waits_.total());
    const double travelling = waits_.replies * share(evidence_.rtt, reply_);
    charge_delays(travelling + waits_.handshakes, evidence_.distance);

    // The path can open a silence of about one round trip, and a queue one of its own length.
    const double congestion = evidence_.queued + evidence_.held;
    const double lulls =
        waits_.is_lossy ? waits_.lulls
                        : waits_.lulls * share(2 * evidence_.rtt, ratio(waits_.lulls, peer_.lulls));
    const double pauses = waits_.pauses * share(congestion, ratio(waits_.pauses, peer_.pauses));
    charge(Reason::slow_server, waits_.replies - travelling + waits_.lulls - lulls + waits_.pauses -
                                    pauses + waits_.stalls);

    const double transfer = waits_.flowing + waits_.lost + lulls + pauses;
    // A full queue drops packets too, and a fast link fills a short queue.
    const bool has_long_queue = congestion >= std::max(kNoticeableDelay, evidence_.distance / 2);
    const bool may_have_short_queue = !waits_.is_lossy && evidence_.rtt < kNoticeableDelay &&
                                      (evidence_.source == RttSource::guess ||
                                       congestion >= std::max(kOrdinaryJitter, evidence_.distance));
    if (has_long_queue || may_have_short_queue) {
      charge_delays(transfer, 0);
    } else if (waits_.is_lossy) {
      charge(Reason::loss, transfer);  // senders slow down after a loss
    } else if (evidence_.rtt >= kNoticeableDelay) {
      charge_delays(transfer, evidence_.distance);  // one window for each round trip
    } else {
      charge(Reason::slow_server, transfer);  // nothing on the path holds the sender back
    }
  }

  const PeerCounters& peer_;
  PeerEvidence& evidence_;
  bool is_shared_;
  Waits waits_;
  double reply_;  // for one request, without its transfer
};

}  // namespace

PeerEvidence weigh_peer(const RemoteCounters& counters, PeerId id, double call_seconds) {
  PeerEvidence evidence{.peer = find_in(counters.peers, id),
                        .probes = find_in(counters.probes, id)};
  if (evidence.peer) PeerWeigher(*evidence.peer, evidence, call_seconds).run();
  return evidence;
}

}  // namespace whystall
