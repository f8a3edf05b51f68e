#include "path/rules/judge.h"

#include <fmt/core.h>

#include "base/address.h"
#include "base/maps.h"
#include "path/rules/directions.h"
#include "path/rules/rules.h"

namespace whystall {
namespace {

// Applies the rules that need no other report.
PathJudgement judge_alone(const PathReport& report, const PathRules& rules,
                          const std::vector<PathReport>& baselines) {
  PathJudgement judgement;
  const PathReport* baseline = baseline_for(report, baselines);
  judge_reach(report, baseline, judgement);
  judge_first_hop(report, rules, judgement);
  judge_moves(report, judgement);
  if (baseline) judge_against_baseline(report, *baseline, rules, judgement);
  return judgement;
}

// Whether `other` starts where `report` does, and gets through to its target by another protocol.
bool gets_through_otherwise(const PathReport& report, const PathReport& other) {
  if (other.target != report.target || !other.any_reached() || report.any_reached() ||
      protocol_of(other) == protocol_of(report)) {
    return false;
  }
  if (!report.source.empty() && other.source == report.source) return true;
  const bool names_both =
      !report.source.empty() && !other.source.empty() &&
      IpAddress::parse(report.source).has_value() == IpAddress::parse(other.source).has_value();
  const PathHop& first = report.paths[0].hops[0];
  return !names_both && !first.is_silent() && first.address == other.paths[0].hops[0].address;
}

// A target that never answers is only deaf to that protocol, if it answers another.
void excuse_silent_target(const PathReport& report, Reports reports, PathJudgement& own) {
  const auto other = std::ranges::find_if(
      reports, [&](const PathReport& one) { return gets_through_otherwise(report, one); });
  if (other == reports.end()) return;
  for (PathFinding& finding : own.findings) {
    if (finding.kind != PathProblem::unreachable || finding.severity != Severity::warning) continue;
    finding = {
        PathProblem::silent_hop,
        Severity::info,
        {},
        report.target,
        fmt::format("{} answers {} probes in another report, but not these, which is harmless.",
                    report.label(report.target), name_of(protocol_of(*other)))};
  }
}

// One source cannot tell a dead target from a dead path, but several can.
void join_dead_ends(Reports reports, PathJudgement& all) {
  const auto is_open = [](const PathFinding& finding) {
    return finding.kind == PathProblem::unreachable && !finding.placed;
  };
  std::map<std::string, int> stopping_at;
  for (const PathFinding& finding : all.findings)
    stopping_at[finding.from] += is_open(finding) ? 1 : 0;
  for (PathFinding& finding : all.findings) {
    if (!is_open(finding) || finding.from.empty()) continue;
    if (stopping_at[finding.from] > 1) {
      finding.text += fmt::format(" {} reports stop at that hop.", stopping_at[finding.from]);
      finding.severity = Severity::critical;
    }
    const auto reaching = std::ranges::find_if(reports, [&](const PathReport& other) {
      return other.target == finding.to && other.any_reached();
    });
    if (reaching == reports.end()) continue;
    finding.text += fmt::format(
        " It is up, as the report {} shows, so the path is cut after that hop.", reaching->title());
    finding.severity = Severity::critical;
  }
}

void finish(Reports reports, const PathRules& rules, PathJudgement& judgement) {
  judge_loss(reports, rules, judgement);
  judge_latency(reports, rules, judgement);
  std::ranges::stable_sort(judgement.findings, [](const PathFinding& a, const PathFinding& b) {
    return std::tuple(b.severity, a.kind, b.placed) < std::tuple(a.severity, b.kind, a.placed);
  });
}

}  // namespace

const PathReport* baseline_for(const PathReport& report, const std::vector<PathReport>& baselines) {
  const PathReport* found = nullptr;
  for (const PathReport& baseline : baselines) {
    const bool same_target =
        !report.target.empty() && (baseline.target == report.target ||
                                   value_in(baseline.names, baseline.target) == report.target ||
                                   value_in(report.names, report.target) == baseline.target);
    // mtr's text does not name a target that never answers.
    const bool may_be_same = report.target.empty() && baseline.source == report.source;
    if ((same_target || may_be_same) && (!found || baseline.source == report.source))
      found = &baseline;
  }
  return found;
}

PathJudgement judge_path(const PathReport& report, const PathRules& rules,
                         const std::vector<PathReport>& baselines) {
  PathJudgement judgement = judge_alone(report, rules, baselines);
  finish({&report, 1}, rules, judgement);
  return judgement;
}

Explanation explain_paths(std::vector<PathReport> reports, const PathRules& rules,
                          const std::vector<PathReport>& baselines) {
  for (PathReport& report : reports) {
    const std::vector<std::string> assumed = std::move(report.judgement.notes);
    report.judgement = judge_path(report, rules, baselines);
    report.judgement.notes.insert(report.judgement.notes.begin(), assumed.begin(), assumed.end());
  }
  if (reports.size() == 1) return {reports, reports[0].judgement};

  PathJudgement all;
  for (auto report = reports.begin(); report != reports.end(); ++report) {
    PathJudgement own = judge_alone(*report, rules, baselines);
    excuse_silent_target(*report, reports, own);
    for (PathFinding& finding : own.findings) {
      finding.text.insert(0, report->title() + ": ");
      all.findings.push_back(std::move(finding));
    }
    for (const std::string& note : report->judgement.notes) {
      all.notes.push_back(report->title() + ": " + note);
    }
    const auto back = std::find_if(report + 1, reports.end(), [&](const PathReport& other) {
      return are_opposite(*report, other);
    });
    if (back != reports.end()) judge_symmetry(*report, *back, all);
  }
  join_dead_ends(reports, all);
  finish(reports, rules, all);
  return {std::move(reports), std::move(all)};
}

}  // namespace whystall
