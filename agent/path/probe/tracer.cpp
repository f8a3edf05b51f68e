#include "path/probe/tracer.h"

namespace whystall {
namespace {

// How often time-outs and KeepGoing are checked: soon enough for a key press to feel immediate.
constexpr Nanos kCheckTimeoutsEvery = 100 * kMillisecond;
// The least wait for the last answers. Routers make ICMP on a slow CPU, however short the path.
constexpr Nanos kShortestGrace = 300 * kMillisecond;
// After a delay, no more than this is made up for, since a longer burst would trip rate limits.
constexpr Nanos kLongestCatchUp = kMillisecond;
// Once one flow has reached the target, the others are probed only this far past their last known
// hop: equal-cost paths are about equally long.
constexpr int kHopsBeyondKnown = 2;

}  // namespace

struct Tracer::Run {
  const Pace& pace;
  const std::function<void(const ProbeOutcome&)>& on_outcome;
  const KeepGoing& keep_going;
  Nanos end = 0;
  Nanos next_send = 0;
  Nanos next_look = 0;
  bool stopped = false;
  std::map<std::pair<FlowId, int>, std::uint64_t> sent;
};

Tracer::Tracer(TraceSettings settings, Channel channel)
    : settings_(std::move(settings)),
      channel_(std::move(channel)),
      random_(std::random_device()()),
      serial_(static_cast<std::uint32_t>(random_())) {
  for (const FlowId flow : channel_.flows()) extents_[flow] = {};
}

Result<Nanos> Tracer::run(const Pace& pace,
                          const std::function<void(const ProbeOutcome&)>& on_outcome,
                          const KeepGoing& keep_going) {
  const Nanos start = monotonic_now();
  Run run{pace, on_outcome, keep_going, start + pace.duration, start};
  // Ends only when a round sends nothing after all answers are in, since a late answer may show
  // hops that have not been probed yet.
  for (bool settled = false; !run.stopped;) {
    const auto sent_any = send_round(run);
    if (!sent_any) return Failure(sent_any.error());
    if (!*sent_any && settled) break;
    settled = !*sent_any;
    if (settled) settle(run, target_ttl_ > 0 ? grace() : settings_.timeout);
  }
  pending_ = {};
  return std::min(run.next_send, monotonic_now()) - start;
}

// In a fixed order, a rate limit would starve the same flows in every round.
Result<bool> Tracer::send_round(Run& run) {
  std::vector<FlowId> flows = run.pace.turns.empty() ? channel_.flows() : run.pace.turns;
  std::ranges::shuffle(flows, random_);
  bool sent_any = false;
  for (const FlowId flow : flows) {
    for (int ttl = settings_.first_ttl; ttl <= last_ttl(flow); ++ttl) {
      if (run.stopped || run.next_send >= run.end) return sent_any;
      if (run.sent[{flow, ttl}] >= run.pace.rounds ||
          (!run.pace.ttls.empty() && !run.pace.ttls.contains(ttl))) {
        continue;
      }
      listen_until(run, run.next_send);
      if (run.stopped || ttl > last_ttl(flow)) break;
      if (auto sent = send(run, flow, ttl); !sent) return Failure(sent.error());
      sent_any = true;
    }
  }
  return sent_any;
}

Result<> Tracer::send(Run& run, FlowId flow, int ttl) {
  if (++serial_ == 0) ++serial_;
  const Probe probe = build_probe(shape(), flow, serial_);
  const Nanos now = monotonic_now();
  const auto departure = channel_.send(flow, ttl, probe);
  if (!departure) return Failure(departure.error());
  pending_.add(serial_, {flow, ttl, probe.digest, now, *departure});
  ++run.sent[{flow, ttl}];
  run.next_send = std::max(run.next_send, now - kLongestCatchUp) + spacing(run.pace);
  if (one_at_a_time_) settle(run, grace());
  return {};
}

void Tracer::listen_until(Run& run, Nanos time, bool or_until_all_answered) {
  do {
    if (or_until_all_answered && pending_.empty()) return;
    for (const Reply& reply : channel_.receive(std::min(time, run.next_look))) take(run, reply);
    if (const Nanos now = monotonic_now(); now >= run.next_look) {
      std::ranges::for_each(pending_.give_up_on_those_before(now - settings_.timeout),
                            run.on_outcome);
      run.stopped = run.stopped || !run.keep_going();
      run.next_look = now + kCheckTimeoutsEvery;
    }
  } while (!run.stopped && monotonic_now() < time);
}

void Tracer::settle(Run& run, Nanos patience) {
  listen_until(run, monotonic_now() + patience, true);
  if (run.stopped) return;
  std::ranges::for_each(pending_.give_up_on_those_before(monotonic_now()), run.on_outcome);
}

void Tracer::take(Run& run, const Reply& reply) {
  if (!reply.serial && !reply.digest && !one_at_a_time_) {
    // This answer does not say which probe it is for. So forget the probes in flight, wait until
    // their answers have passed, and send them again one at a time.
    one_at_a_time_ = true;
    for (const ProbeOutcome& probe : pending_.give_up_on_those_before(monotonic_now())) {
      --run.sent[{probe.flow, probe.ttl}];
    }
    listen_until(run, monotonic_now() + grace());
    return;
  }
  const auto outcome = pending_.answer(reply, monotonic_now());
  if (!outcome) return;
  worst_round_trip_ = std::max(worst_round_trip_, outcome->round_trip);
  extents_[outcome->flow].note(*outcome);
  if (outcome->answer == Answer::reached && (target_ttl_ == 0 || outcome->ttl < target_ttl_)) {
    target_ttl_ = outcome->ttl;
  }
  run.on_outcome(*outcome);
}

int Tracer::last_ttl(FlowId flow) const {
  const FlowExtent& extent = extents_.at(flow);
  if (extent.end > 0) return extent.end;
  const int known = std::max(extent.furthest, settings_.first_ttl - 1);
  return std::min(settings_.max_ttl, target_ttl_ > 0
                                         ? std::max(target_ttl_, known + kHopsBeyondKnown)
                                         : known + settings_.max_unknown);
}

Nanos Tracer::spacing(const Pace& pace) const {
  Nanos probes = 0;
  for (const auto& [flow, extent] : extents_) {
    const int last = last_ttl(flow);
    probes += pace.ttls.empty() ? last - settings_.first_ttl + 1
                                : std::distance(pace.ttls.begin(), pace.ttls.upper_bound(last));
  }
  // A server ignores a second SYN until it has had the reset for the first.
  const Nanos interval =
      std::max(pace.interval, shape().protocol == Protocol::tcp ? 2 * worst_round_trip_ : 0);
  return std::max(interval / std::max<Nanos>(probes, 1), static_cast<Nanos>(kSecond / pace.rate));
}

Nanos Tracer::grace() const {
  return std::min(settings_.timeout,
                  std::max(kShortestGrace, kRoundTripsOfPatience * worst_round_trip_));
}

}  // namespace whystall
