// Switch ports with rising errors, and the jobs that they hurt.
//
// Errors alone give `port_errors`. A port becomes `bad_port` when probes over its cable are lost,
// or a job behind it loses packets. Ports are judged from the strongest case down, so that a job's
// trouble is not also blamed on every port with a few errors.
#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "cluster/rules/rules.h"
#include "cluster/rules/victims.h"

namespace whystall {
namespace {

// A healthy link also counts a stray error now and then.
constexpr double kFewestErrors = 5;
// A port with this many times another's errors accounts for a job by itself. The factor is large
// because counts are only a rough guide to the packets lost.
constexpr double kFarMoreErrors = 30;
// Bounds the report. The ports with the most errors are kept.
constexpr std::size_t kMostPorts = 64;

struct PortCase {
  PortKey key;
  const PortFacts& port;
  std::vector<const LossyLink*> losses;  // at most one each way
  PathSet paths;
  Victims victims;
};

// The kinds overlap, so they cannot be added up.
Rise most_errors(const PortFacts& port) {
  Rise most;
  for (const auto& [kind, rise] : port.errors)
    most = {std::max(most.whole, rise.whole), std::max(most.recent, rise.recent)};
  return most;
}

std::string error_phrase(const ClusterContext& context, const PortKey& key, const PortFacts& port) {
  std::set<std::string> counts;
  for (const auto& [kind, rise] : port.errors)
    counts.insert(fmt::format("{:.0f} {}", rise.whole, kind == "crc" ? "CRC" : kind));
  return fmt::format("{} counted {} errors in {}", key.name(), listed(counts),
                     format_seconds(to_seconds(context.facts.window)));
}

std::size_t other_uplinks(const ClusterContext& context, const PortKey& port) {
  const auto lower = context.topology.as_uplink(port);
  if (!lower) return 0;
  return static_cast<std::size_t>(std::ranges::count_if(
      context.topology.uplinks().at(lower->device), [&](const std::string& interface) {
        const PortFacts* other = find_in(context.facts.ports, PortKey{lower->device, interface});
        return interface != lower->interface && other && other->up.value_or(true);
      }));
}

std::string port_advice(const ClusterContext& context, const PortKey& key) {
  const std::string mend = "clean or replace its cable and transceivers";
  const Topology::End* far = context.topology.far_end(key);
  if (far && far->kind == Topology::End::Kind::node)
    return fmt::format("drain {}, which hangs on this port; then {}",
                       context.facts.name_of(far->port.device), mend);
  const std::string disable = fmt::format("disable port {} on {}", key.interface, key.device);
  if (const std::size_t others = other_uplinks(context, key); others > 0)
    return fmt::format("{}, so that its traffic moves to {}; then {}", disable,
                       format_count(others, "other uplink"), mend);
  return fmt::format("no parallel link is known: if there is one, {}; then {}", disable, mend);
}

std::vector<std::string> port_evidence(const ClusterContext& context, const PortCase& trial) {
  std::vector<std::string> evidence{error_phrase(context, trial.key, trial.port)};
  if (const Topology::End* far = context.topology.far_end(trial.key)) {
    evidence.push_back("LLDP shows its cable to lead to " + context.topology.describe(*far));
    const PortFacts* other = find_in(context.facts.ports, far->port);
    if (other && !other->errors.empty())
      evidence.push_back(error_phrase(context, far->port, *other));
  } else {
    evidence.emplace_back("LLDP does not show where its cable leads");
  }
  for (const LossyLink* link : trial.losses)
    std::ranges::move(loss_evidence(context, *link), std::back_inserter(evidence));
  if (const ProbedPath total = trial.paths.total();
      trial.losses.empty() && total.sent.whole > 0 && !context.is_sprayed())
    evidence.push_back(
        fmt::format("{:.0f} probes crossed it, and no loss is pinned on it", total.sent.whole));
  if (context.is_sprayed())
    evidence.emplace_back(
        "packets are sprayed, so a flow has no one path: this rests on the counters");
  if (!trial.victims.crossing.empty())
    evidence.push_back("it lies on the way of " + listed(trial.victims.crossing));
  std::ranges::copy(trial.victims.evidence, std::back_inserter(evidence));
  return evidence;
}

std::string fate_of_jobs(const ClusterContext& context, const std::set<std::string>& jobs,
                         bool is_harmless) {
  std::map<std::string, std::set<std::string>> fates;
  for (const std::string& job : jobs)
    fates[context.has_ended(job) ? "ended"
          : is_harmless          ? "recovered"
                                 : "yet to be seen to recover"]
        .insert(job);
  std::string text;
  for (const auto& [fate, some] : fates)
    text += fmt::format("; {} {} {}", listed(some), some.size() == 1 ? "has" : "have", fate);
  return text;
}

void set_course(const ClusterContext& context, const PortCase& trial, ClusterFinding& finding) {
  const std::string name = trial.key.name();
  const bool is_down = trial.port.up == false;
  if (const Topology::End* far = context.topology.far_end(trial.key);
      is_down && far && far->kind == Topology::End::Kind::node) {
    finding.severity = std::max(finding.severity, Severity::warning);
    finding.text = fmt::format("{} has counted errors and is down, which cuts off {}", name,
                               context.topology.describe(*far));
    finding.advice = port_advice(context, trial.key);
    return;
  }
  const bool is_quiet = trial.port.errors_are_current && most_errors(trial.port).recent == 0;
  const bool is_harmless = (is_down || std::ranges::none_of(trial.losses, &LossyLink::is_active)) &&
                           !trial.victims.still_suffer &&
                           context.sees_now(trial.victims.nodes, &NodeFacts::sees_jobs);
  if (!is_down && !(is_quiet && is_harmless)) return;
  mark_recovered(finding);
  if (!is_harmless) finding.course = Course::recovering;
  finding.text = name +
                 (is_down ? " is down now"
                          : " has counted no error in the last " +
                                format_seconds(to_seconds(context.facts.recent))) +
                 fate_of_jobs(context, trial.victims.suffering, is_harmless);
  finding.advice = is_down ? "mend its cable or transceivers before it is enabled again"
                           : "errors that stop often come back: check its cable and transceivers";
}

ClusterFinding port_finding(const ClusterContext& context, const PortCase& trial) {
  const Victims& victims = trial.victims;
  const std::string name = trial.key.name();
  ClusterFinding finding{
      .kind = "port_errors",
      .subject = name,
      .evidence = port_evidence(context, trial),
      .advice = "check its cable and transceivers before a job comes to depend on it",
      .jobs = victims.suffering,
      .nodes = context.names_of(victims.nodes),
      .port = trial.key,
      .jobs_exposed = victims.crossing};
  if (!victims.suffering.empty() || !trial.losses.empty()) {
    finding.kind = "bad_port";
    finding.severity = victims.suffering.empty() ? Severity::warning : Severity::critical;
    const std::string jobs = listed(victims.suffering);
    finding.text =
        name + (trial.losses.empty() ? " counts errors, and is most likely what slows " + jobs
                : jobs.empty() ? " counts errors and drops packets; no job is seen to suffer yet"
                               : " counts errors and drops packets, which slows " + jobs);
    finding.advice = port_advice(context, trial.key);
  } else if (!victims.crossing.empty()) {
    finding.severity = Severity::warning;
    finding.text = name + " counts errors, but no job's trouble is traced to it";
    finding.advice = "check its cable and transceivers at the next chance";
  } else if (context.topology.nodes_behind(trial.key).empty() || !context.facts.failures.empty()) {
    finding.severity = Severity::warning;
    finding.text = name + " counts errors, and it is not known which jobs use it";
    finding.advice = "check its cable and transceivers";
  } else {
    finding.text = name + " counts errors on a link that no job uses";
  }
  set_course(context, trial, finding);
  return finding;
}

// One port for each cable, strongest case first: the end that the loss is pinned on, or else the
// one that counts more errors.
std::vector<PortKey> ports_to_judge(const ClusterContext& context, const PathLosses& losses) {
  std::map<PortKey, double> weights;
  for (const auto& [key, port] : context.facts.ports) {
    if (most_errors(port).whole >= kFewestErrors) weights[key] = most_errors(port).whole;
  }
  for (const LossyLink& link : losses.links) {
    if (link.port) weights[*link.port] = std::numeric_limits<double>::max();
  }
  std::vector<PortKey> chosen;
  for (const auto& [key, weight] : largest_first(weights)) {
    const Topology::End* far = context.topology.far_end(key);
    if (chosen.size() < kMostPorts && (!far || std::ranges::count(chosen, far->port) == 0))
      chosen.push_back(key);
  }
  return chosen;
}

}  // namespace

void judge_ports(const ClusterContext& context, const PathLosses& losses,
                 ClusterFindings& findings) {
  std::map<std::string, double> strongest_case;                 // by job
  for (const PortKey& key : ports_to_judge(context, losses)) {  // the strongest first
    PortCase trial{key, context.facts.ports.at(key), {}, value_in(losses.through_ports, key)};
    const Topology::End* far = context.topology.far_end(key);
    for (const LossyLink& link : losses.links) {
      if (link.port == key || (far && link.port == far->port)) trial.losses.push_back(&link);
    }
    const bool loses_probes = !trial.losses.empty();
    Victims& victims = trial.victims =
        victims_of(context, context.topology.nodes_behind(key), trial.paths, loses_probes);
    const Rise errors = most_errors(trial.port);
    // Another port accounts for a job if it is seen to lose probes, or counts far more errors.
    if (!loses_probes) {
      std::erase_if(victims.suffering, [&](const std::string& job) {
        return value_in(strongest_case, job) > kFarMoreErrors * errors.whole;
      });
      if (victims.suffering.empty()) victims = {victims.crossing};
    }
    findings.push_back(port_finding(context, trial));
    // Once a port is down and quiet, a job that still suffers has another cause.
    if (victims.still_suffer && errors.recent == 0 && trial.port.up == false) continue;
    const double strength =
        loses_probes && !context.is_sprayed() ? std::numeric_limits<double>::max() : errors.whole;
    for (const std::string& job : victims.suffering)
      strongest_case[job] = std::max(strongest_case[job], strength);
  }
}

}  // namespace whystall
