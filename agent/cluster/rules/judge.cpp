#include "cluster/rules/judge.h"

#include "cluster/rules/jobs.h"
#include "cluster/rules/rules.h"

namespace whystall {
namespace {

// Whether the ID is unique only on its node, so that two nodes can give it to unrelated jobs.
bool is_local_id(const std::string& id) {
  return std::ranges::any_of(std::array{"process/", "container/", "torch/127.", "torch/localhost:",
                                        "torch/::1:", "jax/127.", "jax/localhost:", "jax/[::1]:"},
                             [&](const char* start) { return id.starts_with(start); });
}

// Adds the node's name to local IDs. Also drops the jobs that ended before the window, whose series
// stay for a while and stand still.
void tidy_jobs(ClusterFacts& facts) {
  for (auto& [id, parts] : std::exchange(facts.jobs, {})) {
    for (auto& [node, part] : parts) {
      if (part.watched > 0)
        facts.jobs[is_local_id(id) ? id + std::string(kOnNode) + facts.name_of(node) : id][node] =
            std::move(part);
    }
  }
}

// Applies --job. That comes last, since the other jobs help to tell a slow server from a slow node.
void keep_only(const std::string& wanted, ClusterReport& report) {
  const auto is_wanted = [&](const std::string& id) {
    return id == wanted || id == "slurm/" + wanted || id.starts_with(wanted + std::string(kOnNode));
  };
  std::erase_if(report.jobs, [&](const ClusterJob& job) { return !is_wanted(job.id); });
  std::erase_if(report.findings, [&](const ClusterFinding& finding) {
    return std::ranges::none_of(finding.jobs, is_wanted) &&
           std::ranges::none_of(finding.jobs_exposed, is_wanted);
  });
  if (report.jobs.empty())
    report.missing.push_back({"jobs", "no agent has seen the job " + wanted,
                              "leave out --job to list them, or lengthen --since", true});
}

}  // namespace

ClusterReport judge_cluster(ClusterFacts facts, const ClusterRules& rules) {
  tidy_jobs(facts);
  const Topology topology(facts);
  const ClusterContext context{facts, rules, topology};
  ClusterReport report{.window = facts.window,
                       .recent = facts.recent,
                       .jobs = rank_jobs(context),
                       .missing = missing_data(context)};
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
  if (!rules.job.empty()) keep_only(rules.job, report);
  return report;
}

}  // namespace whystall
