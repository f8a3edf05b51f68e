// Compares a report with its baseline, in route and in latency, and reports flows that moved during
// a trace. Routes are compared TTL by TTL, as sets of addresses. Two traces may hash their flows
// onto different ECMP paths, so a difference counts only if the same flows moved, or if hashing is
// unlikely to explain it.
#include <set>

#include <fmt/core.h>

#include "base/address.h"
#include "base/maps.h"
#include "base/units.h"
#include "path/model/gaps.h"
#include "path/rules/odds.h"
#include "path/rules/rules.h"
#include "path/rules/wording.h"

namespace whystall {
namespace {

constexpr std::string_view kIfUnplanned =
    "if that was not planned, look for a link or a routing session that went down";

// Who answers at one TTL.
struct Tier {
  std::map<std::string, std::size_t> flows;  // by address
  std::map<FlowId, std::string> by_flow;
  std::size_t heard = 0;  // flows
  bool has_silence = false;
  std::string before;  // an address at the TTL before
};

std::map<int, Tier> tiers_of(const PathReport& report) {
  std::map<int, Tier> tiers;
  for (const Path& path : report.paths) {
    std::string before = report.source;
    for (std::size_t i = 0; i < path.hops.size(); ++i) {
      const PathHop& hop = path.hops[i];
      if (has_gap_before(path, i)) before.clear();
      Tier& tier = tiers[hop.ttl];
      tier.has_silence |= hop.is_silent();
      if (hop.is_silent() || !hop.refusal.empty()) continue;
      tier.before = std::exchange(before, hop.address);
      tier.heard += path.flow_count();
      tier.flows[hop.address] += path.flow_count();
      for (const FlowId flow : path.flows) tier.by_flow[flow] = hop.address;
      // A hop's further responders have no flows of their own: in our reports they answered before
      // a route change, or get sprayed packets. Each counts as one flow.
      for (const Responder& other : hop.others) tier.flows.try_emplace(other.address, 1);
    }
  }
  return tiers;
}

// A file may have only a name for a hop that the other report has by address.
bool has(const PathReport& report, const Tier& tier, const std::string& address,
         const std::string& name) {
  return std::ranges::any_of(tier.flows, [&](const auto& entry) {
    const std::string own_name = value_in(report.names, entry.first);
    return entry.first == address || entry.first == name || own_name == address;
  });
}

struct Side {
  const PathReport& report;
  const Tier& tier;
};

std::vector<std::string> only_in(const Side& one, const Side& other) {
  std::vector<std::string> addresses;
  // A flow that got no answer there may be going through any of them.
  if (other.tier.has_silence) return addresses;
  for (const auto& [address, flows] : one.tier.flows) {
    if (!has(other.report, other.tier, address, value_in(one.report.names, address))) {
      addresses.push_back(address);
    }
  }
  return addresses;
}

// The chance that hashing alone kept all of the other side's flows off these addresses.
double chance_of_missing(const std::vector<std::string>& addresses, const Side& one,
                         const Side& other) {
  std::size_t flows = 0;
  for (const std::string& address : addresses) flows += one.tier.flows.at(address);
  return chance_of_missing_route(flows, total_of(one.tier.flows), other.tier.heard);
}

// The same 5-tuples take the same way until something changes.
bool same_flows_moved(const Side& now, const Side& then) {
  const auto tuple = [](const PathReport& report) {
    return std::tie(report.source, report.protocol, report.port);
  };
  return tuple(now.report) == tuple(then.report) &&
         std::ranges::any_of(now.tier.by_flow, [&](const auto& entry) {
           const std::string* before = find_in(then.tier.by_flow, entry.first);
           return before && *before != entry.second;
         });
}

void compare_routes(const PathReport& report, const PathReport& baseline,
                    PathJudgement& judgement) {
  const std::map<int, Tier> earlier = tiers_of(baseline);
  bool differs = false;
  bool compared = false;
  for (const auto& [ttl, tier] : tiers_of(report)) {
    const Tier* tier_then = find_in(earlier, ttl);
    if (!tier_then || tier.heard == 0 || tier_then->heard == 0) continue;
    compared = true;
    const Side now{report, tier};
    const Side then{baseline, *tier_then};
    const auto added = only_in(now, then);
    const auto gone = only_in(then, now);
    const bool moved = same_flows_moved(now, then);
    differs |= moved || !added.empty() || !gone.empty();
    const double chance =
        std::min(chance_of_missing(added, now, then), chance_of_missing(gone, then, now));
    if ((added.empty() && gone.empty()) || (!moved && chance >= kUnlikely)) continue;

    std::string text = fmt::format("the route has changed since the baseline: hop {} is", ttl);
    if (!added.empty())
      text += " now " + list_of(report, added) + (gone.empty() ? " as well" : ",");
    if (!gone.empty()) text += " no longer " + list_of(baseline, gone);
    text += tier.heard + tier_then->heard == 2
                ? ". With one flow in each report, that may be another ECMP alternative."
                : ".";
    judgement.findings.push_back({PathProblem::route_change, Severity::warning, tier.before,
                                  added.empty() ? gone[0] : added[0], text,
                                  std::string(kIfUnplanned)});
    return;  // changes at later hops follow from this one
  }
  if (!compared) return;
  judgement.notes.emplace_back(
      differs ? "The route has not changed since the baseline: the flows only fall on other ECMP "
                "alternatives."
              : "The route is the same as in the baseline.");
}

std::optional<double> slowest_mean(const PathReport& report, const std::string& address) {
  std::optional<double> slowest;
  for (const Path& path : report.paths) {
    for (const PathHop& hop : path.hops) {
      if (hop.address == address && hop.mean) slowest = std::max(slowest.value_or(0), *hop.mean);
    }
  }
  return slowest;
}

void compare_latency(const PathReport& report, const PathReport& baseline, const PathRules& rules,
                     PathJudgement& judgement) {
  const auto was = [&](const PathHop& hop) {
    return slowest_mean(baseline, hop.address == report.target ? baseline.target : hop.address);
  };
  const auto is_above = [&](const PathHop& hop) {
    const auto now = settled_latency(hop);
    return now && was(hop) && *now > rules.baseline_factor * *was(hop) &&
           *now > *was(hop) + to_seconds(rules.baseline_margin);
  };
  std::set<std::string> told_of;
  for (const Path& path : report.paths) {
    if (!path.reached || !is_above(path.hops.back())) continue;
    std::size_t first = path.hops.size() - 1;
    for (std::size_t i = first; i-- > 0 && (path.hops[i].is_silent() || is_above(path.hops[i]));) {
      if (!path.hops[i].is_silent()) first = i;
    }
    const std::string& to = path.hops[first].address;
    if (!told_of.insert(to).second) continue;
    const PathHop& target = path.hops.back();
    const double now = target.mean.value_or(*settled_latency(target));
    PathFinding finding{PathProblem::above_baseline, Severity::warning,
                        first > 0 ? path.hops[first - 1].address : report.source, to};
    finding.placed = !has_gap_before(path, first);
    finding.text = fmt::format(
        "the round trip to {} takes {}, against {} in the baseline. It is slower from {} on.",
        report.label(target.address), format_seconds(now), format_seconds(*was(target)),
        report.label(to));
    finding.advice = "look for new traffic or a longer route there";
    finding.added_seconds = now - *was(target);
    judgement.findings.push_back(std::move(finding));
  }
}

}  // namespace

void judge_against_baseline(const PathReport& report, const PathReport& baseline,
                            const PathRules& rules, PathJudgement& judgement) {
  // Sources can be compared only if both are addresses or both are names.
  const bool comparable =
      !report.source.empty() && !baseline.source.empty() &&
      IpAddress::parse(report.source).has_value() == IpAddress::parse(baseline.source).has_value();
  if (comparable && report.source != baseline.source) {
    judgement.notes.push_back("The baseline is from another source, " + baseline.source +
                              ", so only its latency is compared.");
  } else {
    compare_routes(report, baseline, judgement);
  }
  compare_latency(report, baseline, rules, judgement);
}

void judge_moves(const PathReport& report, PathJudgement& judgement) {
  if (report.moves.empty()) return;
  const FlowMove& move = *std::ranges::max_element(report.moves, {}, &FlowMove::when);
  judgement.findings.push_back(
      {PathProblem::route_change, Severity::warning, value_in(tiers_of(report), move.ttl).before,
       move.after,
       fmt::format(
           "the route changed during the trace: {} moved, the last at hop {} from {} to {}.",
           format_count(report.moves.size(), "flow"), move.ttl, report.label(move.before),
           report.label(move.after)),
       std::string(kIfUnplanned)});
}

}  // namespace whystall
