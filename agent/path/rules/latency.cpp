// Finds steps in latency. A router may be slow to answer and still forward at once, so a hop counts
// with the least latency of itself and all later hops. Only a rise in that lasting latency delays
// real traffic.
//
// Across the internet a steady rise is distance, and no fault. There a step counts if some probes
// escaped much of it, as they do when a queue drains, or if it is longer than any cable.
#include <cmath>

#include <fmt/core.h>

#include "base/units.h"
#include "path/rules/directions.h"
#include "path/rules/internet.h"
#include "path/rules/loss_symptoms.h"
#include "path/rules/rules.h"
#include "path/rules/wording.h"

namespace whystall {
namespace {

// Jitter grows with latency, so a difference must be large in proportion too, and not only in
// milliseconds.
constexpr double kClearlySlower = 1.5;
// The part of a step by which the best round trip must beat the mean, for the step to look like a
// queue that sometimes drains.
constexpr double kQueueJitter = 0.25;
// Taken off a mean, this gives about the lower end of its 95% confidence interval.
constexpr double kStandardErrors = 2;
// In seconds, there and back through 2,000 km of fibre. On the internet, any access line or Wi-Fi
// may add less than this.
constexpr double kLongHaul = 0.02;
// In seconds, there and back through a cable to the far side of the earth.
constexpr double kLongestCable = 0.3;

struct Level {
  std::size_t hop = 0;
  double own = 0;
  double lasting = 0;  // the least of this hop and all later ones

  // A hop that is much slower than later ones hides whether a delay comes before it or after.
  bool is_slow_to_answer(const PathRules& rules) const {
    return own > kClearlySlower * lasting + to_seconds(rules.latency_step);
  }
};

std::vector<Level> levels_of(const Path& path) {
  std::vector<Level> levels;
  for (std::size_t i = 0; i < path.hops.size(); ++i) {
    // A refusal's round trip includes the router's wait for ARP, so it is no latency.
    if (!path.hops[i].refusal.empty()) continue;
    if (const auto latency = settled_latency(path.hops[i]))
      levels.push_back({i, *latency, *latency});
  }
  for (std::size_t n = levels.size(); n-- > 1;) {
    levels[n - 1].lasting = std::min(levels[n - 1].own, levels[n].lasting);
  }
  return levels;
}

// Windows and some switches count whole milliseconds, and the clock of older IOS ticks every four.
// So a difference may be one tick too large.
double rounding_in(const PathReport& report, const Path& path) {
  const auto is_in_ticks_of = [&](double tick) {
    const auto fits = [&](std::optional<double> seconds) {
      const double milliseconds = seconds.value_or(0) * 1000;
      return (tick == 1 && milliseconds == 0.5) ||  // "<1"
             std::abs(std::remainder(milliseconds, tick)) < 1e-6;
    };
    return std::ranges::all_of(path.hops, [&](const PathHop& hop) {
      return fits(hop.best ? hop.best : hop.mean) && (tick == 1 || fits(hop.worst));
    });
  };
  if (!path.flows.empty() || !is_in_ticks_of(1)) return 0;
  return to_seconds(kMillisecond) * (report.tool == "traceroute" && is_in_ticks_of(4) ? 4 : 1);
}

// Whether the latency at level `n` is confirmed. A router needs a later hop for that, since it may
// only be slow to answer. The target needs only more than one probe.
bool is_borne_out(const Path& path, const std::vector<Level>& levels, std::size_t n) {
  return n + 1 < levels.size() ||
         (path.reached && levels[n].hop + 1 == path.hops.size() && path.hops.back().sent != 1);
}

// The part of the lasting latency at a level that the fastest probe to it or beyond escaped.
double queued_at(const PathReport& report, const Path& path, const Level& level) {
  double fastest = level.lasting;
  for (const PathHop& hop : std::span(path.hops).subspan(level.hop)) {
    fastest = std::min(fastest, hop.best.value_or(fastest));
  }
  for (const Path& other : report.paths) {
    if (other.reached) fastest = std::min(fastest, other.hops.back().best.value_or(fastest));
  }
  return level.lasting - fastest;
}

enum class Rise : std::uint8_t { fault, distance, ordinary };

Rise nature_of_rise(const PathReport& report, const Path& path, const std::vector<Level>& levels,
                    std::size_t n) {
  if (!is_on_the_internet(report, path, levels[n].hop)) return Rise::fault;
  const double step = levels[n].lasting - (n > 0 ? levels[n - 1].lasting : 0);
  const double queued =
      queued_at(report, path, levels[n]) - (n > 0 ? queued_at(report, path, levels[n - 1]) : 0);
  // A site may have several public networks, so our own traces tell of every step.
  if (step < kLongHaul) return path.flows.empty() ? Rise::ordinary : Rise::distance;
  return queued >= kLongHaul || step > kLongestCable ? Rise::fault : Rise::distance;
}

struct Steps {
  std::vector<Symptom> faults;
  std::vector<Symptom> distances;
  bool has_ordinary = false;
};

void add_steps(const PathReport& report, const Path& path, const PathRules& rules, Steps& steps) {
  const double least = to_seconds(rules.latency_step) + rounding_in(report, path);
  // Whoever sets a limit knows what the path should take.
  const bool is_set = rules.latency_step != PathRules().latency_step;
  const std::vector<Level> levels = levels_of(path);
  for (std::size_t n = 0; n < levels.size(); ++n) {
    const double before = n > 0 ? levels[n - 1].lasting : 0;
    const double step = levels[n].lasting - before;
    if (step < std::max(least, (kClearlySlower - 1) * before)) continue;
    // What comes before a report's first row is no step: it adds up over hops that we do not see.
    if (n == 0 && path.hops[0].ttl > 1) continue;
    std::size_t last = n;
    while (levels[last].is_slow_to_answer(rules)) ++last;
    if (path.hops[levels[last].hop].ttl == 1) continue;  // see judge_first_hop()
    const std::size_t first = n > 0 ? levels[n - 1].hop + 1 : 0;
    const Symptom symptom{&report, &path, first, first, levels[last].hop, {}, step};
    const Rise rise = is_set ? Rise::fault : nature_of_rise(report, path, levels, n);
    if (rise == Rise::fault && is_borne_out(path, levels, n)) steps.faults.push_back(symptom);
    if (rise == Rise::distance) steps.distances.push_back(symptom);
    steps.has_ordinary |= rise == Rise::ordinary;
  }
}

bool is_clearly_longer(const Symptom& a, const Symptom& b) {
  return a.size > kClearlySlower * b.size;
}

// Distance is harmless by itself, but TCP's speed under loss falls with the round trip.
void report_distances(const std::vector<Symptom>& symptoms, Reports reports,
                      PathJudgement& judgement) {
  const bool has_loss = std::ranges::any_of(judgement.findings, [](const PathFinding& finding) {
    return finding.kind == PathProblem::loss && finding.severity != Severity::info;
  });
  const auto never = [](const Symptom&, std::span<const Crossing>) { return false; };
  for (const Fault& fault : locate(symptoms, reports, {never, is_clearly_longer})) {
    PathFinding finding = finding_for(fault, reports, PathProblem::latency_step,
                                      "adds " + format_seconds(fault.size()), {});
    const Symptom& symptom = fault.symptoms[0];
    const bool is_last =
        !symptom.path->reached && symptom.last + 1 == symptom.path->answering_length();
    const bool loses =
        has_loss && !is_last && !loss_symptoms(*symptom.report, *symptom.path).empty();
    // The line out of a site is seldom long, and is where queues stand.
    const bool is_uplink = follows_private_hops(*symptom.path, symptom.first);
    finding.text +=
        is_last ? " That looks like distance, though no later hop answers to bear it out."
        : loses ? " That looks like distance, but it makes each lost packet on this path cost more."
        : is_uplink ? " That is on the way out of the local network, so it may be a long line, a "
                      "tunnel or a queue that stays full."
                    : " That looks like distance, which is no fault.";
    finding.severity = loses ? Severity::warning : Severity::info;
    finding.advice = loses ? "mend the loss first, and then see whether there is a shorter route "
                             "or a nearer server"
                           : "";
    finding.placed &= !is_last;
    finding.added_seconds = fault.size();
    judgement.findings.push_back(std::move(finding));
  }
}

bool is_cleared_of_delay(const Symptom&, std::span<const Crossing> others) {
  return std::ranges::any_of(others, [](const Crossing& other) {
    const std::vector<Level> levels = levels_of(*other.path);
    return !levels.empty() && levels.back().hop >= other.link;
  });
}

// Distance delays every packet alike. A queue lets some through sooner, and spares other paths.
bool looks_like_a_queue(const Fault& fault) {
  const Symptom& symptom = fault.symptoms[0];
  const PathHop& hop = symptom.path->hops[symptom.last];
  const bool varies = hop.best && hop.mean && *hop.mean - *hop.best > kQueueJitter * fault.size();
  return varies || fault.symptoms.size() < fault.report().paths.size();
}

}  // namespace

std::optional<double> settled_latency(const PathHop& hop) {
  if (hop.is_silent()) return std::nullopt;
  if (!hop.mean) return hop.best ? hop.best : hop.last;
  const auto answers = static_cast<double>(std::max<std::uint64_t>(hop.losses().received(), 1));
  return std::max(hop.best.value_or(0),
                  *hop.mean - kStandardErrors * hop.stddev.value_or(0) / std::sqrt(answers));
}

void judge_latency(Reports reports, const PathRules& rules, PathJudgement& judgement) {
  Steps steps;
  for (const PathReport& report : reports) {
    for (const Path& path : report.paths) add_steps(report, path, rules, steps);
  }
  if (steps.has_ordinary && reports.size() == 1) {
    judgement.notes.push_back(
        fmt::format("The path crosses the internet, where a rise of under {} at a hop is ordinary.",
                    format_seconds(kLongHaul)));
  }
  report_distances(steps.distances, reports, judgement);
  std::vector<Fault> faults =
      locate(steps.faults, reports, {is_cleared_of_delay, is_clearly_longer});
  place_by_opposite_reports(faults);
  for (const Fault& fault : faults) {
    PathFinding finding = finding_for(
        fault, reports, PathProblem::latency_step, "adds " + format_seconds(fault.size()),
        looks_like_a_queue(fault)
            ? "it looks like a full queue: check that port's utilisation, ECN marks and pause "
              "frames, and move traffic off it"
            : "the delay is steady: unless the link is that long, look for a queue that stays "
              "full");
    finding.added_seconds = fault.size();
    judgement.findings.push_back(std::move(finding));
  }
}

void judge_first_hop(const PathReport& report, const PathRules& rules, PathJudgement& judgement) {
  // For each first hop, the least delay over all paths through it: one fast path clears it.
  std::map<std::string, double> delays;
  bool may_be_far = true;
  for (const Path& path : report.paths) {
    const std::vector<Level> levels = levels_of(path);
    if (levels.empty() || path.hops[levels[0].hop].ttl != 1 || !is_borne_out(path, levels, 0) ||
        levels[0].is_slow_to_answer(rules))
      continue;
    const bool is_set = rules.first_hop != PathRules().first_hop;
    const Rise rise = is_set ? Rise::fault : nature_of_rise(report, path, levels, 0);
    if (rise == Rise::ordinary) continue;
    may_be_far &= rise == Rise::distance;
    const double rounding = rounding_in(report, path);
    if (rounding > 0 && levels[0].lasting <= to_seconds(rules.first_hop) + rounding) continue;
    double& delay = delays.try_emplace(path.hops[0].address, levels[0].lasting).first->second;
    delay = std::min(delay, levels[0].lasting);
  }
  for (const auto& [address, delay] : delays) {
    if (delay <= to_seconds(rules.first_hop)) continue;
    PathFinding finding{PathProblem::slow_first_hop,
                        may_be_far ? Severity::info : Severity::warning, report.source, address};
    finding.text = fmt::format(
        "the first hop, {}, takes {} and no later hop is faster: the problem is local{}.",
        report.label(address), format_seconds(delay),
        may_be_far ? ", unless that hop is the far end of a tunnel or a long line" : "");
    finding.advice =
        "check the source's own queues (tc -s qdisc), its NIC and the link to its switch";
    finding.added_seconds = delay;
    judgement.findings.push_back(std::move(finding));
  }
}

}  // namespace whystall
