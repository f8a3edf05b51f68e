#include <cmath>

#include <fmt/core.h>

#include "base/maps.h"
#include "cluster/summaries/summaries.h"

namespace whystall {
namespace {

using Run = std::vector<const NodeSummary*>;

void add_summary(const JobOnNode& later, JobOnNode& total) {
  total.watched += later.watched;
  total.checkpointing += later.checkpointing;
  if (later.gpu_lost) total.gpu_lost = total.gpu_lost.value_or(0) + *later.gpu_lost;
  for (const auto member : {&JobOnNode::ranks, &JobOnNode::hops, &JobOnNode::reasons,
                            &JobOnNode::sources, &JobOnNode::time, &JobOnNode::overhead_verdicts,
                            &JobOnNode::losses, &JobOnNode::rank_losses})
    add_all(total.*member, later.*member);
  total.names.add(later.names);
  total.lockstep_gpus = std::max(total.lockstep_gpus, later.lockstep_gpus);
  total.world_size = later.world_size;
  total.is_undecided = later.is_undecided;
  for (const auto& [reason, words] : later.explanations) total.explanations[reason] = words;
  for (const auto& [rank, reason] : later.rank_reasons) total.rank_reasons[rank] = reason;
}

// A job that is requeued runs again, maybe on other nodes. A pause after which the same nodes go on
// is no new run, and nor can a sweep have one.
std::vector<Run> runs_in(Run summaries) {
  std::ranges::stable_sort(summaries, {}, &NodeSummary::start);
  std::vector<Run> runs;
  double end = 0;
  for (const NodeSummary* summary : summaries) {
    if (runs.empty() || (summary->start > end && summary->billed.lockstep_gpus > 0))
      runs.emplace_back();
    runs.back().push_back(summary);
    end = std::max(end, summary->end);
  }
  const auto hosts_of = [](const Run& run) {
    std::set<std::string> hosts;
    for (const NodeSummary* summary : run) hosts.insert(summary->host);
    return hosts;
  };
  std::vector<Run> joined;
  for (const Run& run : runs) {
    if (joined.empty() || hosts_of(joined.back()) != hosts_of(run)) joined.emplace_back();
    joined.back().insert(joined.back().end(), run.begin(), run.end());
  }
  return joined;
}

void add_to_bill(const std::string& id, const Run& run, BillFacts& bill) {
  BillSlice slice;
  for (const NodeSummary* summary : run) {
    BilledPart& part = slice.at("", id, summary->host);
    part.names.add(summary->billed.names);
    part.lockstep_gpus = std::max(part.lockstep_gpus, summary->billed.lockstep_gpus);
    add_all(part.reasons, summary->billed.reasons);
    add_all(part.servers, summary->billed.servers);
  }
  slice.add_to(bill.jobs);
}

}  // namespace

ClusterFacts join_summaries(std::vector<NodeSummary> summaries) {
  // A summary covers all that its agent has seen since `start`, so it replaces the earlier ones.
  std::ranges::stable_sort(summaries, {}, &NodeSummary::end);
  std::map<std::tuple<std::string, NodeId, double>, const NodeSummary*> latest;
  for (const NodeSummary& summary : summaries)
    latest[{summary.part.names.workload, summary.host, summary.start}] = &summary;
  std::map<std::pair<std::string, NodeId>, Run> by_job;
  for (const auto& [key, summary] : latest) {
    const std::string& id = summary->part.names.workload;
    by_job[{id, is_local_id(id) ? summary->host : ""}].push_back(summary);
  }

  ClusterFacts facts{.coverage = Coverage::summaries, .bill = BillFacts()};
  for (const auto& [key, all] : by_job) {
    const std::string& id = key.first;
    const std::vector<Run> runs = runs_in(all);
    for (const Run& run : runs) add_to_bill(id, run, *facts.bill);
    for (const NodeSummary* summary : runs.back()) {
      facts.nodes[summary->host] = {.reports_now = true, .sees_jobs = true};
      add_summary(summary->part, facts.jobs[id][summary->host]);
    }
    if (runs.size() > 1)
      facts.notes.push_back(fmt::format(
          "{} has run on {} sets of nodes, and its report is of the last", id, runs.size()));
  }
  if (summaries.empty()) return facts;
  const double start = std::ranges::min(summaries, {}, &NodeSummary::start).start;
  facts.window = std::llround(std::max(summaries.back().end - start, 0.0)) * kSecond;
  facts.recent = facts.bill->window = facts.window;
  if (by_job.size() == 1) facts.bill.reset();
  return facts;
}

}  // namespace whystall
