#include "path/live/path_watch.h"

#include <spdlog/spdlog.h>

#include "base/background.h"
#include "base/maps.h"
#include "base/text.h"
#include "path/live/path_survey.h"
#include "path/probe/sockets.h"
#include "path/rules/judge.h"

namespace whystall {
namespace {

// Time between judgements, each of which adds up the whole window again.
constexpr Nanos kStretch = 3 * kSecond;
// After a failure, such as an unknown name or no route, which seldom mends at once.
constexpr Nanos kRetryAfter = 10 * kSecond;
// Follows a target whose address changes, at little cost to DNS.
constexpr Nanos kLookUpAgainAfter = 60 * kSecond;
constexpr Nanos kOneChange = 10 * kSecond;  // flows that move within this time moved together

std::map<std::pair<FlowId, int>, HopKey> hop_keys(const PathReport& report) {
  std::map<std::pair<FlowId, int>, HopKey> keys;
  for (const Path& path : report.paths) {
    std::string previous = report.source;
    for (const PathHop& hop : path.hops) {
      for (const FlowId flow : path.flows) keys[{flow, hop.ttl}] = {hop.ttl, hop.address, previous};
      previous = hop.address;
    }
  }
  return keys;
}

}  // namespace

PathWatch::PathWatch(Tracing tracing, const std::string& target) : tracing_(std::move(tracing)) {
  // Each target has ports of its own, the same after every restart, and clear of the command's.
  const auto index = std::ranges::find(tracing_.targets, target) - tracing_.targets.begin();
  tracing_.trace.first_flow += kMostFlows + static_cast<int>(index) * tracing_.trace.flow_count();
  tracing_.trace.host = update_.target = target;
  thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
}

PathUpdate PathWatch::take() {
  const std::lock_guard lock(mutex_);
  PathUpdate taken = update_;
  update_.hops.clear();
  update_.route_changes = 0;
  return taken;
}

void PathWatch::run(const std::stop_token& stop) {
  std::string last_error;
  while (!stop.stop_requested()) {
    const Result<> outcome = watch(stop);
    if (outcome) continue;
    if (std::exchange(last_error, outcome.error().what) != outcome.error().what) {
      spdlog::warn("not probing {}: {}", printable(tracing_.trace.host), printable(last_error));
    }
    {
      const std::lock_guard lock(mutex_);
      update_.up = false;
      update_.findings.clear();
    }
    sleep_until(monotonic_now() + kRetryAfter, stop);
  }
}

// Returns when the target's name, or our way to it, has another address.
Result<> PathWatch::watch(const std::stop_token& stop) {
  auto survey = PathSurvey::open(tracing_.trace, tracing_.rules);
  if (!survey) return Failure(survey.error());
  survey->limit_to(tracing_.window);
  const KeepGoing keep_going = [&] { return !stop.stop_requested(); };
  const Pace pace{.interval = kUsualProbeInterval,
                  .rate = ratio(tracing_.rate, tracing_.targets.size()),
                  .duration = kStretch};
  for (Nanos looked_up = monotonic_now(); keep_going();) {
    const Nanos start = monotonic_now();
    auto outcome =
        survey->probe(pace, keep_going).and_then([&] { return survey->check(pace, keep_going); });
    if (!outcome) return outcome;
    publish(*survey, start);
    if (start - looked_up < kLookUpAgainAfter) continue;
    looked_up = start;
    const PathReport report = survey->report();
    const auto target = resolve_target(tracing_.trace);
    if (!target) continue;
    const auto source = find_source(tracing_.trace, *target);
    if (target->text() != report.target || (source && source->text() != report.source)) break;
  }
  return {};
}

void PathWatch::publish(const PathSurvey& survey, Nanos since) {
  const PathReport report = survey.report();
  PathJudgement judgement = judge_path(report, tracing_.rules);
  const auto keys = hop_keys(report);

  const std::lock_guard lock(mutex_);
  update_.up = true;
  update_.findings = std::move(judgement.findings);
  for (const ProbeOutcome& outcome : survey.outcomes_in_window()) {
    const HopKey* key = find_in(keys, std::pair(outcome.flow, outcome.ttl));
    if (!key || outcome.sent_at < since) continue;
    HopCounts& counts = update_.hops[*key];
    counts.losses += outcome.as_losses();
    counts.round_trips += outcome.round_trip;
  }
  for (const FlowMove& move : report.moves) {
    if (last_move_ == 0 || move.when > last_move_ + kOneChange) ++update_.route_changes;
    last_move_ = std::max(last_move_, move.when);
  }
}

}  // namespace whystall
