#include "stall/report/follow_up.h"

#include "stall/fixes/fixes.h"

namespace whystall {
namespace {

// Each trace sends probes, and the report waits for it.
constexpr std::size_t kMostPeersTraced = 2;

bool is_same_host(const Endpoint& a, const Endpoint& b) {
  return a.address == b.address && a.netns == b.netns;
}

bool bears_on(Reason reason, const PathFinding& finding) {
  // A long link is no fault of the path, but it is where the distance lies.
  if (reason == Reason::distance && finding.kind == PathProblem::latency_step) return true;
  if (finding.severity == Severity::info) return false;
  const bool drops = finding.kind == PathProblem::loss || finding.kind == PathProblem::unreachable;
  const bool delays =
      finding.kind == PathProblem::latency_step || finding.kind == PathProblem::slow_first_hop;
  return reason == Reason::loss ? drops : drops || delays;
}

// The gain stays as it was, since the same loss goes.
void name_the_link(std::string advice, Cause& cause, std::vector<Fix>& fixes) {
  const auto fix = std::ranges::find(fixes, info(cause.reason).name, &Fix::setting);
  if (fix != fixes.end()) advice = fix->text = advice + gain_phrase(*fix);
  cause.advice = {std::move(advice)};
}

void add_findings(const PathReport& trace, Cause& cause, std::vector<Fix>& fixes) {
  bool found = false;
  for (const PathFinding& finding : trace.judgement.findings) {
    if (!bears_on(cause.reason, finding)) continue;
    cause.evidence.push_back("a trace of the path shows that " + finding.text);
    // The other reasons have advice that holds wherever the hop is.
    if (!found && cause.reason == Reason::loss && finding.placed) {
      name_the_link(trace.label(finding.from) + " -> " +
                        (finding.to.empty() ? "its next hop" : trace.label(finding.to)) + ": " +
                        finding.advice,
                    cause, fixes);
    }
    found = true;
  }
  if (!found) {
    cause.evidence.push_back(
        "a short trace of the path shows no hop at fault; for a longer one, "
        "run: whystall path " +
        trace.target);
  }
}

}  // namespace

std::vector<Endpoint> peers_to_trace(const Report& report) {
  std::vector<Endpoint> peers;
  for (const JobReport& job : report.jobs) {
    if (job.verdict.causes.empty() || info(job.verdict.causes[0].reason).hop != Hop::network)
      continue;
    const Endpoint& peer = job.verdict.causes[0].peer;
    const auto is_it = [&](const Endpoint& other) { return is_same_host(peer, other); };
    if (!peer.address.empty() && !peer.is_loopback() && std::ranges::none_of(peers, is_it) &&
        peers.size() < kMostPeersTraced) {
      peers.push_back(peer);
    }
  }
  return peers;
}

void add_trace(const PeerTrace& trace, Report& report) {
  const Endpoint& peer = trace.peer;
  if (!trace.obstacle.empty()) {
    report.blind_spots.push_back(
        {"path", "the path to " + peer.address + " was not traced: " + trace.obstacle,
         "run whystall path " + peer.address + " from the job's network namespace"});
    return;
  }
  for (JobReport& job : report.jobs) {
    for (Cause& cause : job.verdict.causes) {
      if (info(cause.reason).hop == Hop::network && is_same_host(cause.peer, peer)) {
        add_findings(trace.path, cause, job.verdict.fixes);
      }
    }
  }
  report.traces.push_back(trace.path);
}

}  // namespace whystall
