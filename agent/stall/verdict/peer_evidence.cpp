#include "stall/verdict/peer_evidence.h"

#include <cmath>
#include <utility>

#include "base/maps.h"

namespace whystall {
namespace {

// Times are seconds.

// The fewest samples whose median one outlier cannot decide.
constexpr std::uint64_t kFewestRoundTrips = 3;
// A peer needs one round-trip sample for this many requests. With fewer, the samples might all come
// from a quiet moment of a busy period.
constexpr std::uint64_t kRequestsForEachSample = 4;

// Just under Linux's timers: an ACK is held back for 40 ms or more, and a SYN is sent again after a
// second. Samples as slow as these may measure the timer, and not the path.
constexpr double kSoonestDelayedAck = 0.035;
constexpr double kSoonestSecondSyn = 0.9;
// ACKs are judged at this quantile, so that most of them, and not only half, came promptly.
constexpr double kMostAcks = 0.75;

// Linux's least retransmission time-out. Each one in a row lasts twice as long as the last.
constexpr double kShortestTimeout = 0.2;
// Six in a row take over 12 s, and a silence that long is told as one whatever made it.
constexpr int kMostTimeoutsInARow = 6;
constexpr double kLongestBackoff = kShortestTimeout * ((1 << kMostTimeoutsInARow) - 1);
// The time-outs in mid-reply that each loss which was seen may explain: three in a row.
constexpr double kTimeoutsForEachLoss = 7 * kShortestTimeout;
// A count of chance events is allowed to exceed its mean by this many standard deviations.
constexpr double kBadLuck = 2;
// Where a recording has no count of segments, they are taken to be Ethernet's.
constexpr std::uint64_t kUsualSegment = 1448;
// The server's usual time is that of its quicker replies, which no time-out has lengthened.
constexpr double kQuickReplies = 0.25;
// Silences that are typically shorter than this are not time-outs.
constexpr double kNearTimeout = kShortestTimeout / 2;

// A healthy local network has delays up to these, so they are no evidence: a queue or a distance,
// the variation of the round trip, and a packet's way through this node.
constexpr double kNoticeableDelay = 0.002;
constexpr double kOrdinaryJitter = 0.0003;
constexpr double kOrdinaryTimeOnNode = 0.0003;

// Probes are extra traffic. They are asked for only after a few requests or this much waiting, and
// only if the round trip decides where this share of the waiting goes.
constexpr double kWaitWorthProbing = 1;
constexpr double kWorthSettling = 0.15;

// A link is lossy when this share of the transfer time is spent on missing segments. Any busy
// connection loses a few.
constexpr double kLossy = 0.1;

// A round trip is steady, and so is distance, if it stays within all three of these.
constexpr double kSteady = 0.25;  // from p10 to p90, against the median
// The probes' median excess over the fastest. A queue that bulk traffic keeps full moves by 10%.
constexpr double kSteadyJitter = 0.02;
constexpr double kLittleTransfer = 0.25;  // of the waiting; more suggests a full link

constexpr double kMostlyTransfer = 0.5;

// The path can explain a silence of about one round trip within a reply. This leaves a margin.
constexpr double kRoundTripsInALull = 2;

// A queue is long if it is noticeable and adds this share to the distance.
constexpr double kLongQueue = 0.5;

// A peer's waits, grouped by what can explain them. Seconds.
struct Waits {
  double handshakes = 0;
  double replies = 0;   // a round trip and the server's work
  double pauses = 0;    // silences after the sender had sent all it had
  double timeouts = 0;  // other silences, as long as a retransmission time-out
  double lulls = 0;     // shorter ones
  double flowing = 0;   // while data moved
  double lost = 0;      // for missing segments
  bool is_lossy = false;

  double transfer() const { return flowing + lulls + lost; }
  double total() const { return handshakes + replies + pauses + timeouts + transfer(); }
};

double losses_of(const PeerCounters& peer) {
  return static_cast<double>(peer.gaps + peer.retransmits + peer.repeats.value_or(0));
}

double unfinished(const PeerCounters& peer, Awaited kind) {
  if (!peer.unfinished) return 0;
  return std::max(to_seconds(peer.unfinished->at(static_cast<std::size_t>(kind))), 0.0);
}

// The most time that its requests can have lost to time-outs that left no sign, at the rate of the
// losses that did. A request meets its Nth time-out in a row only after N losses in a row.
double unseen_timeouts(const PeerCounters& peer) {
  const std::uint64_t requests = peer.first_byte.count() + 1;  // one may be in progress
  const double rate = share(
      losses_of(peer),
      peer.segments.value_or((peer.bytes_received + peer.bytes_sent) / kUsualSegment + requests));
  double seconds = 0;
  auto expected = static_cast<double>(requests);
  for (int in_a_row = 0; in_a_row < kMostTimeoutsInARow; ++in_a_row) {
    expected *= rate;
    const double most = std::round(expected + kBadLuck * std::sqrt(expected));
    seconds +=
        std::min(most, static_cast<double>(requests)) * std::ldexp(kShortestTimeout, in_a_row);
  }
  return seconds;
}

Waits group_waits(const PeerCounters& peer, bool is_shared) {
  using enum Awaited;
  const auto all = [&](Awaited kind) { return peer.seconds(kind) + unfinished(peer, kind); };
  Waits waits{all(connect), all(first_byte),         all(pause), all(timeout),
              all(lull),    all(send) + all(stream), all(gap)};
  const auto move_to_lost = [&](double& from, double seconds) {
    seconds = std::clamp(seconds, 0.0, std::max(from, 0.0));
    from -= seconds;
    waits.lost += seconds;
    return seconds;
  };
  // Losing a reply's last segments shows as a time-out, and not as a gap. A link that loses those
  // loses others too, so time-outs count as loss as far as other losses were seen.
  move_to_lost(waits.timeouts, losses_of(peer) * kTimeoutsForEachLoss);

  // Losing a reply's start, or what follows its header, leaves no gap either. Only what exceeds the
  // server's usual time by a time-out can be that.
  double unseen = unseen_timeouts(peer);
  const Histogram& replies = peer.first_byte;
  const double usual = replies.quantile(kQuickReplies);
  // A request that follows a loss is taken to wait for a time-out, but the server's usual time is
  // its own even then.
  const double all_usual = std::min(usual, replies.mean()) * static_cast<double>(replies.count());
  const double given_back = std::clamp(all_usual - waits.replies, 0.0, waits.lost);
  if (usual >= kNearTimeout) {
    waits.replies += given_back;
    waits.lost -= given_back;
  }
  if (replies.quantile(1) >= usual + kNearTimeout || unfinished(peer, first_byte) > usual) {
    const double excess = waits.replies - usual * static_cast<double>(replies.count());
    unseen -= move_to_lost(waits.replies, std::min(unseen, excess));
  }
  if (ratio(waits.pauses, peer.pauses) >= kNearTimeout) move_to_lost(waits.pauses, unseen);
  waits.is_lossy = waits.lost > 0 && waits.lost >= kLossy * waits.transfer();

  // On a shared connection a pause is the wait for the next reply.
  if (is_shared) waits.replies += std::exchange(waits.pauses, 0);
  return waits;
}

// Where a queue comes and goes, the median jumps between its two lengths. So this is a mean, in
// which a sample that met a timer counts for little.
double typical_of(const Histogram& round_trips) {
  constexpr int kParts = 10;
  constexpr double kMostOfTheMedian = 2;
  const double most = kMostOfTheMedian * round_trips.quantile(0.5);
  double sum = 0;
  for (int part = 1; part < kParts; ++part)
    sum += std::min(round_trips.quantile(ratio(part, kParts)), most);
  return sum / (kParts - 1);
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
    const std::uint64_t enough =
        std::max(kFewestRoundTrips, peer_.first_byte.count() / kRequestsForEachSample);
    if (peer_.connect.count() >= enough && peer_.connect.quantile(0.5) < kSoonestSecondSyn) {
      evidence_.source = RttSource::handshakes;
      evidence_.samples = peer_.connect;
    } else if (peer_.round_trip.count() >= enough &&
               peer_.round_trip.quantile(kMostAcks) < kSoonestDelayedAck) {
      evidence_.source = RttSource::acks;
      evidence_.samples = peer_.round_trip;
    }
    evidence_.rtt = typical_of(evidence_.samples);
    if (evidence_.source != RttSource::guess || peer_.endpoint.is_loopback()) return;

    const bool has_seen_enough =
        peer_.first_byte.count() > kFewestRoundTrips || waits_.total() >= kWaitWorthProbing;
    // Lost time needs the round trip too, since only that tells a bad link from a full queue.
    const double open = waits_.replies + waits_.transfer();
    evidence_.needs_probes = has_seen_enough && open >= kWorthSettling * waits_.total();
    if (evidence_.probes && evidence_.probes->answers.count() >= kFewestRoundTrips) {
      evidence_.source = RttSource::probes;
      evidence_.samples = evidence_.probes->answers;
      evidence_.rtt = evidence_.samples.mean();
      return;
    }
    // The guess. If a reply takes long to arrive in full, the link is probably full, and the start
    // of each reply queues behind another for about as long.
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
    // A full queue can vary by less than a histogram's bucket, so the probes' jitter is tested too.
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

  // A link that bulk traffic keeps full may never be seen empty, but its queue rises and falls.
  double frequent_queue() const {
    const double often = evidence_.samples.quantile(kMostAcks);
    const bool counts = evidence_.transfer_share >= kLittleTransfer && often < kSoonestSecondSyn;
    return counts && evidence_.source != RttSource::guess ? often - evidence_.distance : 0;
  }

  void charge(Reason reason, double seconds) {
    if (seconds > 0) evidence_.shares[reason] += seconds / waits_.total();
  }

  // Shares the time among the three parts of the round trip, by their lengths.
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

    // The path explains a lull up to a few round trips, and a pause up to the time spent in queues.
    // The rest of each silence is the server's.
    const double congestion = evidence_.queued + evidence_.held;
    const double lulls = waits_.is_lossy ? waits_.lulls
                                         : waits_.lulls * share(kRoundTripsInALull * evidence_.rtt,
                                                                ratio(waits_.lulls, peer_.lulls));
    const double pauses = waits_.pauses * share(congestion, ratio(waits_.pauses, peer_.pauses));
    // Queues are tested before loss, since a full queue drops packets too. It drops them in bursts,
    // which can take the whole end of a reply and leave no gap.
    const bool has_long_queue = std::max(congestion, frequent_queue()) >=
                                std::max(kNoticeableDelay, kLongQueue * evidence_.distance);
    // On a link that is kept full, a shorter path would only make the queue longer.
    const bool is_kept_full = has_long_queue && evidence_.transfer_share >= kMostlyTransfer;
    charge_delays(travelling + waits_.handshakes, is_kept_full ? 0 : evidence_.distance);
    const double timeouts = has_long_queue ? waits_.timeouts : 0;
    charge(Reason::slow_server, waits_.replies - travelling + waits_.lulls - lulls + waits_.pauses -
                                    pauses + waits_.timeouts - timeouts);

    const double transfer = waits_.flowing + waits_.lost + lulls + pauses + timeouts;
    // On a fast link even a full queue adds little delay.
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

PeerEvidence weigh_peer(const Service& service, double call_seconds) {
  PeerEvidence evidence{.peer = &service.counters,
                        .probes = service.probes ? &*service.probes : nullptr};
  PeerWeigher(service.counters, evidence, call_seconds).run();
  return evidence;
}

bool loss_explains_silence(const Service& service) {
  const PeerCounters& peer = service.counters;
  const bool is_probed = service.probes && service.probes->sent >= kFewestRoundTrips;
  const bool is_reached = is_probed ? service.probes->answers.count() > 0 : peer.was_heard();
  const double silence = to_seconds(peer.silence.value);
  if (!is_reached || silence > kLongestBackoff || peer.endpoint.is_loopback()) return false;
  const Waits waits = group_waits(peer, false);
  return waits.is_lossy && waits.lost > waits.total() - waits.lost;
}

}  // namespace whystall
