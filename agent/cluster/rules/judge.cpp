#include "cluster/rules/judge.h"

#include "cluster/rules/jobs.h"
#include "cluster/rules/ranking.h"
#include "cluster/rules/rules.h"
#include "cluster/rules/story.h"

namespace whystall {
namespace {

// Adds the node or the cluster to IDs that would not be unique. Also drops the jobs that ended
// before the window, whose series stay for a while and stand still.
void tidy_jobs(ClusterFacts& facts) {
  const bool has_several = facts.clusters().size() > 1;
  for (auto& [id, parts] : std::exchange(facts.jobs, {})) {
    for (auto& [node, part] : parts) {
      if (part.watched <= 0) continue;
      part.names.workload = id;
      facts.jobs[shown_id(id, is_local_id(id) ? facts.name_of(node) : "",
                          has_several ? facts.cluster_of(node) : "")][node] = std::move(part);
    }
  }
}

// Applies --job. That comes last, since the other jobs help to tell a slow server from a slow node.
void keep_only(const std::string& typed, const std::set<std::string>& wanted,
               ClusterReport& report) {
  const auto is_wanted = [&](const std::string& id) { return wanted.contains(id); };
  std::erase_if(report.jobs, [&](const ClusterJob& job) { return !is_wanted(job.id); });
  std::erase_if(report.findings, [&](const ClusterFinding& finding) {
    return std::ranges::none_of(finding.jobs, is_wanted) &&
           std::ranges::none_of(finding.jobs_exposed, is_wanted);
  });
  if (report.jobs.empty())
    report.missing.push_back({"jobs", "no agent has seen the job " + typed,
                              report.coverage == Coverage::summaries
                                  ? "leave out --job to list them"
                                  : "leave out --job to list them, or lengthen --since",
                              true});
}

void tell_stories(const ClusterContext& context, ClusterReport& report) {
  for (ClusterJob& job : report.jobs) {
    job.story = story_of(context, job, report.findings);
    std::ranges::move(missing_from_story(context, job), std::back_inserter(report.missing));
  }
}

}  // namespace

Result<ClusterReport> judge_cluster(ClusterFacts facts, const ClusterRules& rules) {
  tidy_jobs(facts);
  for (auto& [id, parts] : facts.jobs) note_deadlocks(parts);
  const Topology topology(facts);
  const ClusterContext context{facts, rules, topology};
  ClusterReport report{.window = facts.window,
                       .recent = facts.recent,
                       .jobs = rank_jobs(context),
                       .missing = missing_data(context),
                       .notes = facts.notes,
                       .coverage = facts.coverage};
  std::set<std::string> switches;
  for (const auto& [key, port] : facts.ports) switches.insert(key.device);
  report.switches = switches.size();
  report.nodes = static_cast<std::size_t>(std::ranges::count_if(
      facts.nodes, [](const auto& entry) { return entry.second.reports_now; }));

  const PathLosses losses = locate_losses(context);
  judge_ports(context, losses, report.findings);
  judge_mesh(context, losses, report.findings);
  judge_nics(context, report.findings);
  judge_uplinks(context, report.findings);
  judge_stalls(context, report.jobs, report.findings);
  std::ranges::stable_sort(report.findings, std::greater(), [](const ClusterFinding& finding) {
    return std::pair(finding.severity, finding.jobs.size());
  });
  if (context.is_sprayed()) {
    report.notes.emplace_back(
        "the switches spray packets, so a flow has no one path: ports are judged by their counters "
        "and by those of the NICs, "
        "and clean probes clear none");
  }
  if (!rules.job.empty()) {
    const auto wanted = jobs_called(rules.job, facts);
    if (!wanted) return Failure(wanted.error());
    keep_only(rules.job, *wanted, report);
  } else if (facts.bill) {
    report.bill = rank_losses(facts);
  }
  if (!rules.job.empty() || facts.coverage == Coverage::summaries) tell_stories(context, report);
  return report;
}

}  // namespace whystall
