#include "path/live/path_survey.h"

#include <future>

#include "base/maps.h"
#include "host/namespaces.h"
#include "path/probe/sockets.h"
#include "path/rules/checks.h"
#include "path/rules/judge.h"

namespace whystall {
namespace {

// Twice what nature_of_loss() needs, so that a check still counts if it falls short of its rate.
constexpr double kCheckSpeedUp = 4;
// Probes a second for each TTL. A slow trace still needs enough answers to compare.
constexpr double kSlowestCheck = 50;
// Probes a second by another protocol: enough to see a loss of a few in a thousand within one
// check.
constexpr double kFastestToHost = 1000;
// Twice a trace's usual flows, so that the answers spread over the ECMP paths back.
constexpr int kCheckFlows = 32;
// A protocol check that loses more than this is repeated slowly, in case the host limits its resets
// too.
constexpr double kHeavyLoss = 0.1;
// Half the length of a check. ICMP limits are commonly counted by the second.
constexpr Nanos kCheckHalf = kSecond;
// How long a check's result is reused, so that a lasting rate limit is not flooded all the time.
constexpr Nanos kCheckHolds = 30 * kSecond;
// Time to learn the paths, before the probes are shared evenly between them.
constexpr Nanos kFirstLook = kSecond;
// How much longer to probe each time that the rules want more probes.
constexpr Nanos kExtension = 2 * kSecond;
// Slow enough to stay under a limit that the first check met. Heavy loss still shows in so few
// probes.
constexpr int kRepeatSlowdown = 8;
// Linux's usual TTL: a protocol check probes the target alone.
constexpr int kTtlToTarget = 64;
// A protocol check starts with a short trial, so that a target that never answers gets only a few
// probes.
constexpr Nanos kTrialLength = kCheckHalf / 4;

// A path that few flows hash to needs as many probes as any other.
std::vector<FlowId> even_turns(const std::vector<Path>& paths) {
  std::size_t most = 0;
  for (const Path& path : paths) most = std::max(most, path.flows.size());
  std::vector<FlowId> turns;
  for (const Path& path : paths) {
    for (std::size_t i = 0; i < most; ++i) turns.push_back(path.flows[i % path.flows.size()]);
  }
  return turns;
}

// A socket stays in the namespace that it was made in, so only this thread need go there.
Result<Channel> open_channel(const TraceSettings& settings, const IpAddress& target,
                             const Descriptor& netns) {
  if (!netns) return Channel::open(settings, target);
  return std::async(std::launch::async,
                    [&] {
                      return enter_namespace(netns).and_then(
                          [&] { return Channel::open(settings, target); });
                    })
      .get();
}

}  // namespace

PathSurvey::PathSurvey(TraceSettings settings, const PathRules& rules, Descriptor netns,
                       Channel channel)
    : settings_(std::move(settings)),
      rules_(rules),
      netns_(std::move(netns)),
      tracer_(settings_, std::move(channel)) {}

Result<PathSurvey> PathSurvey::open(const TraceSettings& settings, const PathRules& rules,
                                    Descriptor netns) {
  return resolve_target(settings)
      .and_then([&](const IpAddress& target) { return open_channel(settings, target, netns); })
      .map([&](Channel&& channel) {
        return PathSurvey(settings, rules, std::move(netns), std::move(channel));
      });
}

Result<> PathSurvey::probe(const Pace& pace, const KeepGoing& keep_going) {
  const auto add = [&](const ProbeOutcome& outcome) {
    tally_.add(outcome);
    unchecked_.add(outcome);
    if (window_ > 0) outcomes_.push_back(outcome);
  };
  return tracer_.run(pace, add, keep_going).map([&](Nanos spent) {
    probed_ += spent;
    unchecked_for_ += spent;
    if (window_ > 0) forget_old();
  });
}

void PathSurvey::forget_old() {
  const Nanos oldest = monotonic_now() - window_;
  std::erase_if(outcomes_, [&](const ProbeOutcome& outcome) { return outcome.sent_at < oldest; });
  // A check also applies to the probes of the next kCheckHolds, so it is kept until those have left
  // the window too.
  std::erase_if(rate_checks_,
                [&](const auto& entry) { return entry.second.time + kCheckHolds < oldest; });
  if (protocol_checks_.time + kCheckHolds < oldest) protocol_checks_ = {};
  tally_ = {};
  for (const ProbeOutcome& outcome : outcomes_) tally_.add(outcome);
}

Result<> PathSurvey::check(const Pace& pace, const KeepGoing& keep_going) {
  if (auto checked = check_rates(pace, keep_going); !checked) return checked;
  const bool is_fresh =
      protocol_checks_.time > 0 && monotonic_now() - protocol_checks_.time < kCheckHolds;
  if (is_fresh || !keep_going() || !any_finding(&PathFinding::wants_protocol_check)) return {};
  protocol_checks_ = {monotonic_now()};
  for (const Protocol protocol : {Protocol::tcp, Protocol::icmp}) {
    if (protocol == settings_.protocol || answered_check(report())) continue;
    check_protocol(protocol, pace, keep_going);
  }
  return {};
}

// All flows take part, since the ports of one switch have several addresses but share one limit.
Result<> PathSurvey::check_rates(const Pace& pace, const KeepGoing& keep_going) {
  const std::vector<Path> paths = unchecked_.paths();
  const auto usual = losses_by_responder(paths);
  const Nanos start = monotonic_now();
  Pace fast{.duration = 2 * kCheckHalf, .turns = pace.turns};
  for (const auto& [address, responder] : usual) {
    if (responder.losses.lost > 0 &&
        (!rate_checks_.contains(address) || start - rate_checks_[address].time >= kCheckHolds)) {
      fast.ttls.insert(responder.ttls.begin(), responder.ttls.end());
    }
  }
  const std::uint64_t sent = probes_with(fast.ttls, paths);
  const double seconds = to_seconds(unchecked_for_);
  fast.rate = std::min(kCheckSpeedUp * pace.rate,
                       std::max(kCheckSpeedUp * ratio(sent, seconds),
                                kSlowestCheck * static_cast<double>(fast.ttls.size())));

  // The first half of the check is not counted: it uses up the burst that a limiter has saved.
  FastAnswers answers;
  const auto count = [&](const ProbeOutcome& outcome) {
    answers.add(outcome, outcome.sent_at >= start + kCheckHalf);
  };
  if (!fast.ttls.empty()) {
    if (const auto spent = tracer_.run(fast, count, keep_going); !spent)
      return Failure(spent.error());
    if (!keep_going()) return {};
  }
  for (RateCheck& check : rate_checks_from(paths, seconds, answers, to_seconds(kCheckHalf))) {
    const std::string address = check.address;
    rate_checks_[address] = {start, std::move(check)};
  }
  unchecked_ = {};
  unchecked_for_ = 0;
  return {};
}

void PathSurvey::check_protocol(Protocol protocol, const Pace& pace, const KeepGoing& keep_going) {
  TraceSettings other = settings_;
  other.protocol = protocol;
  other.port = kUnusedPort;  // so that the kernel answers, and no server
  other.flows = protocol == Protocol::tcp ? kCheckFlows : 1;
  other.first_ttl = other.max_ttl = kTtlToTarget;
  other.timeout =
      std::min(settings_.timeout, kSecond + kRoundTripsOfPatience * tracer_.worst_round_trip());
  auto channel = open_channel(other, tracer_.shape().target, netns_);
  if (!channel) return;  // it needs root; the rules manage without it

  ProtocolCheck check{protocol, {}, static_cast<std::size_t>(other.flow_count())};
  const auto count = [&](const ProbeOutcome& outcome) {
    check.losses += {1, outcome.answer == Answer::reached && outcome.refusal.empty() ? 0U : 1U};
  };
  Tracer tracer(other, std::move(*channel));
  Pace brief{kCheckFlows * kMillisecond, std::min(kFastestToHost, kCheckSpeedUp * pace.rate)};
  for (const Nanos duration : {kTrialLength, 2 * kCheckHalf}) {
    brief.duration = duration;
    if (!tracer.run(brief, count, keep_going)) return;
    if (check.losses.received() == 0) break;
  }
  if (check.losses.received() > 0 && check.losses.fraction() > kHeavyLoss) {
    check.losses = {};
    brief.interval *= kRepeatSlowdown;
    if (!tracer.run(brief, count, keep_going)) return;
  }
  if (keep_going()) protocol_checks_.check.push_back(check);
}

Result<> PathSurvey::investigate(Pace pace, Nanos longest, const KeepGoing& keep_going) {
  const Nanos end = monotonic_now() + longest;
  if (longest > 0) {
    Pace first = pace;
    first.duration = kFirstLook;
    if (auto probed = probe(first, keep_going); !probed) return probed;
    pace.duration -= kFirstLook;
    pace.turns = even_turns(tally_.paths());
  }
  const auto probe_and_check = [&] {
    return probe(pace, keep_going).and_then([&] { return check(pace, keep_going); });
  };
  Result<> outcome = probe_and_check();
  pace.duration = kExtension;
  while (outcome && keep_going() && monotonic_now() + kExtension <= end &&
         any_finding(&PathFinding::wants_more_probes)) {
    outcome = probe_and_check();
  }
  return outcome;
}

bool PathSurvey::any_finding(bool PathFinding::*wants) const {
  return std::ranges::any_of(judge_path(report(), rules_).findings, wants);
}

PathReport PathSurvey::report() const {
  const ProbeShape& shape = tracer_.shape();
  PathReport report{.tool = "whystall",
                    .source = shape.source.text(),
                    .target = shape.target.text(),
                    .protocol = shape.protocol,
                    .port = shape.protocol == Protocol::icmp ? 0 : shape.port,
                    .tos = settings_.tos,
                    .size = static_cast<int>(
                        shape.protocol == Protocol::tcp ? shape.ip_header() + 20 : shape.size),
                    .unix_start_seconds = to_seconds(unix_start_),
                    .seconds = to_seconds(probed_),
                    .paths = tally_.paths(),
                    .protocol_checks = protocol_checks_.check,
                    .moves = tally_.moves()};
  if (!IpAddress::parse(settings_.host)) report.names[report.target] = settings_.host;
  for (const auto& [address, dated] : rate_checks_) report.rate_checks.push_back(dated.check);
  return report;
}

}  // namespace whystall
