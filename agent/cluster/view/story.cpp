#include <fmt/format.h>

#include "base/units.h"
#include "cluster/view/phrases.h"
#include "cluster/view/tables.h"

namespace whystall {
namespace {

// These keep a large job on one screen. The JSON has all.
constexpr std::size_t kMostHoldupsTold = 3;
constexpr std::size_t kMostRanksNamed = 6;

std::string shape_phrase(const ClusterJob& job) {
  std::vector<std::string> names{job.names.alias, job.names.name,
                                 job.names.owner.empty() ? "" : "of " + job.names.owner};
  std::erase(names, "");
  const std::string text = names.empty() ? "" : fmt::format("{}: ", fmt::join(names, " "));
  return fmt::format("{}{} on {}{}; {} of GPU time lost{}", text, format_count(job.ranks, "rank"),
                     format_count(job.nodes, "node"),
                     job.is_in_lockstep || job.ranks == 1 ? "" : ", not in lockstep",
                     gpu_time_phrase(job), job.story->has_ended ? "; it has ended" : "");
}

std::vector<std::string> time_lines(const ClusterJob& job) {
  if (!job.time) return {};
  std::vector<std::string> lines{"on " + job.time->node + ": " + shares_phrase(job.time->shares)};
  if (job.story->other_nodes > 0)
    lines.push_back(fmt::format("on {}: {}", format_count(job.story->other_nodes, "other node"),
                                shares_phrase(job.story->others_time)));
  return lines;
}

std::string ranks_phrase(const ClusterJob& job, const Holdup& holdup) {
  std::string nodes = format_list({holdup.nodes.begin(), holdup.nodes.end()}, kMostRanksNamed);
  if (holdup.ranks.empty()) return nodes;
  if (holdup.ranks.size() == job.ranks && job.ranks > 1) return "every rank";
  std::vector<std::string> names;
  names.reserve(holdup.ranks.size());
  for (const LateRank& rank : holdup.ranks)
    names.push_back(holdup.nodes.size() == 1 ? rank.rank : rank.rank + " on " + rank.node);
  return fmt::format("rank{} {}{}", names.size() == 1 ? "" : "s",
                     format_list(names, kMostRanksNamed),
                     holdup.nodes.size() == 1 ? " on " + nodes : "");
}

std::string late_phrase(const ClusterJob& job, const Holdup& holdup) {
  const std::string who = ranks_phrase(job, holdup);
  const std::string lost = format_percent(holdup.lost_ratio);
  if (holdup.reason.empty())
    return fmt::format("{}: no loss, but the others wait {} of their time for its compute", who,
                       lost);
  const bool is_waited_for = job.is_in_lockstep && holdup.ranks.size() < job.ranks;
  return fmt::format("{}: {}{}", who,
                     job.story->health == JobHealth::hung
                         ? "no progress"
                         : fmt::format("{}{} of the time is lost",
                                       holdup.nodes.size() > 1 ? "at worst " : "", lost),
                     is_waited_for ? ", and the other ranks wait" : "");
}

}  // namespace

std::vector<const ClusterJob*> jobs_told(const ClusterReport& report, std::size_t most) {
  std::vector<const ClusterJob*> told;
  for (const ClusterJob& job : report.jobs) {
    if (job.story && job.story->health != JobHealth::healthy && told.size() < most)
      told.push_back(&job);
  }
  if (told.empty() && !report.jobs.empty() && report.jobs[0].story)
    told.push_back(report.jobs.data());
  return told;
}

std::vector<LabelledLines> story_lines(const ClusterJob& job) {
  std::vector<LabelledLines> sections{{"JOB", {shape_phrase(job)}}, {"TIME", time_lines(job)}};
  const std::vector<Holdup>& holdups = job.story->holdups;
  for (std::size_t i = 0; i < std::min(holdups.size(), kMostHoldupsTold); ++i) {
    const Holdup& holdup = holdups[i];
    const NodeWords& explanation = holdup.explanation;
    sections.push_back({"LATE", {late_phrase(job, holdup)}});
    if (holdup.reason.empty()) continue;
    std::vector<std::string> cause = explanation.evidence;
    cause.insert(cause.begin(), reason_phrase(holdup.reason) +
                                    (holdup.source.empty() ? "" : ", mostly for " + holdup.source));
    sections.push_back({"CAUSE", std::move(cause)});
    sections.push_back({"CODE", explanation.code});
    sections.push_back(
        {"FIX",
         {holdup.node_fault, explanation.fix ? explanation.fix->text : "", holdup.next_step}});
  }
  if (holdups.size() > kMostHoldupsTold)
    sections.push_back(
        {"LATE",
         {fmt::format("--json has {}",
                      format_count(holdups.size() - kMostHoldupsTold, "more cause"))}});
  for (LabelledLines& section : sections) std::erase(section.lines, "");
  return sections;
}

}  // namespace whystall
