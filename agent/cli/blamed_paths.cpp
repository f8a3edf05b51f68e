#include "cli/blamed_paths.h"

#include <future>

#include <spdlog/spdlog.h>

#include "host/namespaces.h"
#include "path/live/path_survey.h"
#include "path/rules/judge.h"
#include "stall/report/follow_up.h"

namespace whystall {
namespace {

// The user is waiting for a diagnosis, so a trace is shorter than that of `whystall path`. It goes
// on past its usual length only if more probes would place a loss.
constexpr Nanos kUsualBlamedTrace = 3 * kSecond;
constexpr Nanos kLongestBlamedTrace = 10 * kSecond;

Result<PathReport> trace(const Settings& settings, const Endpoint& peer,
                         const KeepGoing& keep_going) {
  const Pace pace{
      .interval = kUsualProbeInterval, .rate = kUsualProbeRate, .duration = kUsualBlamedTrace};
  const PathRules& rules = settings.tracing.rules;
  return NetworkNamespaces(settings.directories)
      .open(peer.netns)
      .and_then([&](Descriptor&& netns) {
        return PathSurvey::open({.host = peer.address, .timeout = kSecond}, rules,
                                std::move(netns));
      })
      .and_then([&](PathSurvey&& survey) {
        return survey.investigate(pace, kLongestBlamedTrace, keep_going).map([&] {
          PathReport report = survey.report();
          report.judgement = judge_path(report, rules);
          return report;
        });
      });
}

}  // namespace

std::vector<PeerTrace> trace_blamed_paths(const Settings& settings, const KeepGoing& keep_going,
                                          const Report& report) {
  if (!settings.probe || !keep_going()) return {};
  std::vector<std::pair<Endpoint, std::future<Result<PathReport>>>> traces;
  for (const Endpoint& peer : peers_to_trace(report)) {
    spdlog::info("the network is at fault: tracing the path to {}; Ctrl-C skips this",
                 peer.address);
    traces.emplace_back(
        peer, std::async(std::launch::async, trace, std::cref(settings), peer, keep_going));
  }
  std::vector<PeerTrace> done;
  for (auto& [peer, pending] : traces) {
    auto traced = pending.get();
    if (!traced) {
      done.push_back({peer, {}, traced.error().what});
    } else if (keep_going()) {
      done.push_back({peer, std::move(*traced), {}});
    }
  }
  return done;
}

}  // namespace whystall
