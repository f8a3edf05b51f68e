// One finding for each cause of stalls, however many jobs and nodes it slows.
//
// Stalled jobs are grouped by the server or mount that they mostly wait for. The nodes that read
// from it without stalling then tell a slow server from a slow node. A stalled job that no such
// group explains gets a finding of its own.
#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "cluster/rules/blame.h"
#include "cluster/rules/jobs.h"
#include "cluster/rules/rules.h"
#include "stall/model/reason.h"

namespace whystall {
namespace {

// Several stalled nodes are blamed, and not their server, only if they are a clear minority of its
// readers: a quarter at most.
constexpr std::size_t kUntroubledPerStalled = 3;

// The stalled parts of jobs that mostly wait for one server, or for one mount on any node.
struct SharedSource {
  std::set<std::string> names;  // as the agents have it
  std::set<std::string> jobs;
  NodeIds nodes;
  std::map<std::string, double> reasons;
  std::map<std::string, double> hops;
  std::map<std::string, double> worst_ratios;  // by job
  bool goes_on = false;
};

bool stall_goes_on(const ClusterContext& context, const NodeId& node, const JobOnNode& part) {
  return context.facts.coverage == Coverage::summaries ||
         is_still_stalled(part, context.rules.threshold * kLingeringShare) ||
         !context.sees_now({node}, &NodeFacts::sees_jobs);
}

std::map<std::string, SharedSource> shared_sources(const ClusterContext& context) {
  std::map<std::string, SharedSource> shared;
  // Summaries do not say who else reads from a source.
  if (context.facts.coverage == Coverage::summaries) return shared;
  for (const auto& [job, parts] : context.facts.jobs) {
    for (const auto& [node, part] : parts) {
      const std::string source = greatest_of(part.sources);
      if (!is_stalled(part, context.rules.threshold) || !may_be_shared(source) ||
          2 * part.sources.at(source) < total_of(part.ranks) ||
          is_jobs_own(greatest_of(part.reasons)))
        continue;
      const NodeFacts* facts = find_in(context.facts.nodes, node);
      const std::string* server = facts ? find_in(facts->nfs_servers, source) : nullptr;
      SharedSource& entry = shared[server ? *server : source];
      entry.names.insert(source);
      entry.jobs.insert(job);
      entry.nodes.insert(node);
      add_all(entry.reasons, part.reasons);
      add_all(entry.hops, part.hops);
      entry.worst_ratios[job] =
          std::max({entry.worst_ratios[job], node_stall_ratio(part), recent_stall_ratio(part)});
      entry.goes_on |= stall_goes_on(context, node, part);
    }
  }
  return shared;
}

// The node's fault if it has one, the fix that its agent has found, and where to learn more.
std::string advice_on(const ClusterContext& context, const ClusterJob& job, const std::string& name,
                      const std::string& reason, const ClusterFindings& findings) {
  std::vector<std::string> steps;
  for (const auto& [node, part] : context.facts.jobs.at(job.id)) {
    if (context.facts.name_of(node) != name) continue;
    steps = {node_fault(context, job, node, reason, findings),
             value_in(part.explanations, reason).fix.value_or(NodeFix()).text};
  }
  steps.push_back(diagnose_advice(context, job, name, reason));
  std::erase(steps, "");
  return fmt::format("{}", fmt::join(steps, "; "));
}

// Decides between the source and the nodes that stall on it. One node is at fault if others read
// from the same place without waiting. So are a few among many, unless the time is spent in the
// server itself.
std::optional<ClusterFinding> source_finding(const ClusterContext& context, const std::string& name,
                                             const SharedSource& source) {
  const std::size_t untroubled = count_other_readers(context, source.names, source.nodes);
  const std::string reason = greatest_of(source.reasons);
  const std::string hop = greatest_of(source.hops);
  const ReasonInfo* known = reason_named(reason);
  const bool is_at_server =
      hop == "endpoint" && !(known && known->hop_basis == HopBasis::whole_wait);
  const bool blames_nodes =
      hop == "ingest" ||
      (source.nodes.size() == 1
           ? untroubled > 0
           : !is_at_server && untroubled >= kUntroubledPerStalled * source.nodes.size());
  if (source.jobs.size() == 1 && (source.nodes.size() == 1 || hop == "ingest")) return std::nullopt;

  const std::set<std::string> nodes = context.names_of(source.nodes);
  ClusterFinding finding{.severity = Severity::critical, .jobs = source.jobs, .nodes = nodes};
  std::vector<std::string> lines;
  for (const auto& [job, stall] : largest_first(source.worst_ratios))
    lines.push_back(fmt::format("{} waits {} of its time", job, format_percent(stall)));
  add_some(std::move(lines), "jobs", finding.evidence);
  finding.evidence.push_back(fmt::format("on {}, most of that wait is for {}, at the {} hop ({})",
                                         listed(nodes), listed(source.names), hop, spaced(reason)));
  finding.evidence.push_back(
      untroubled > 0
          ? fmt::format("{} read from it without stalling", format_count(untroubled, "other node"))
      : source.nodes.size() > 1
          ? "every node that reads from it stalls"
          : "no other node reads from it, so a fault of this node is not ruled out");
  if (blames_nodes) {
    finding.kind = "slow_node";
    finding.subject = listed(nodes);
    finding.text = fmt::format("reads from {} are slow on {}, which slows {}", name, listed(nodes),
                               listed(source.jobs));
    finding.advice = "the server is not at fault: check the link and the mount of " +
                     listed(nodes) + ", or drain it";
  } else {
    finding.kind = "slow_storage";
    finding.subject = name;
    finding.text =
        fmt::format("{}{} slows {} on {}", hop == "network" ? "the way to " : "", name,
                    format_count(source.jobs.size(), "job"), format_count(nodes.size(), "node"));
    finding.advice =
        hop == "network"
            ? "trace the way to the server with whystall path, and look at its own link"
            : "look at the load and the disks of the server, or cache the data on the nodes; "
              "draining nodes will not help";
  }
  if (!source.goes_on) mark_recovered(finding);
  return finding;
}

ClusterFinding job_finding(const ClusterContext& context, const ClusterJob& job,
                           const ClusterFindings& findings) {
  const WorstRank& worst = job.worst;
  const std::string cause =
      spaced(worst.reason) + (worst.source.empty() ? "" : ", mostly for " + worst.source);
  ClusterFinding finding{
      .kind = "stalled_job",
      .severity = Severity::warning,
      .subject = job.id,
      .text = fmt::format("{} waits {}{} of its time for data", job.id,
                          job.nodes > 1 && job.is_in_lockstep ? "at least " : "",
                          format_percent(job.stall_ratio)),
      .evidence = {fmt::format("rank {} on {} waits {} of its time: {}", worst.rank, worst.node,
                               format_percent(worst.stall_ratio), cause)},
      .advice = advice_on(context, job, worst.node, worst.reason, findings),
      .jobs = {job.id},
      .nodes = {worst.node}};
  if (job.stalls_by_turns())
    finding.evidence.insert(
        finding.evidence.begin(),
        fmt::format(
            "its ranks on {} stall by turns and wait for each other, so together they lose {}",
            worst.node, format_percent(job.stall_ratio)));
  if (job.ranks > 1)
    finding.evidence.push_back(fmt::format("the median of its {} ranks waits {}", job.ranks,
                                           format_percent(job.median_stall_ratio)));
  if (job.has_straggler) {
    finding.kind = "straggler";
    finding.severity = Severity::critical;
    finding.subject = worst.node;
    finding.text = job.stalls_by_turns()
                       ? fmt::format("{} holds up {}", worst.node, job.id)
                       : fmt::format("rank {} on {} holds up {}", worst.rank, worst.node, job.id);
    if (!job.is_in_lockstep)
      finding.text = fmt::format("rank {} on {} waits far more than the rest of {}", worst.rank,
                                 worst.node, job.id);
  }
  bool goes_on = false;
  for (const auto& [node, part] : context.facts.jobs.at(job.id)) {
    goes_on |= is_stalled(part, context.rules.threshold) && stall_goes_on(context, node, part);
    if (context.facts.name_of(node) != worst.node || !may_be_shared(worst.source)) continue;
    if (const std::size_t others = count_other_readers(context, {worst.source}, {node});
        others > 0 && job.has_straggler && !is_jobs_own(worst.reason))
      finding.evidence.push_back(
          fmt::format("{} read from {} too, so it is this node and not the server",
                      format_count(others, "other node"), worst.source));
  }
  if (!goes_on) mark_recovered(finding);
  if (context.has_ended(job.id)) finding.evidence.emplace_back("the job has ended");
  return finding;
}

ClusterFinding checkpoint_finding(const ClusterJob& job) {
  return {.kind = "slow_checkpoint",
          .severity = Severity::warning,
          .subject = job.id,
          .text = fmt::format("{} loses {} of its time to checkpoints", job.id,
                              format_percent(job.checkpoint_ratio)),
          .evidence = {"its trainers wait that long for them, on its slowest node"},
          .advice = "save asynchronously, less often, or to faster storage",
          .jobs = {job.id}};
}

// For a loss that the job's findings on stalls and checkpoints leave out.
std::optional<ClusterFinding> lost_time_finding(const ClusterContext& context,
                                                const ClusterJob& job) {
  const double threshold = context.rules.threshold;
  if (!job.time) return std::nullopt;
  const NodeTime& time = *job.time;
  const bool has_finding = job.is_stalled || job.checkpoint_ratio >= threshold;
  const double loss = has_finding ? time.other_loss_ratio : time.lost_ratio;
  if (loss < threshold) return std::nullopt;

  ClusterFinding finding{
      .kind = "lost_time",
      .severity = Severity::warning,
      .subject = job.id,
      .text = fmt::format("{} loses {} of its time{}", job.id, format_percent(loss),
                          2 * time.deadlocked_ratio > loss ? " to a hang"
                          : has_finding                    ? " to overhead and unexplained waits"
                                                           : ""),
      .advice = advice_on(context, job, time.node, time.overhead_reason, {}),
      .jobs = {job.id},
      .nodes = {time.node}};
  for (const auto& [part, words] : {std::pair{"input", "waiting for data"},
                                    {"checkpoint", "checkpoints"},
                                    {"overhead", "the trainer's overhead"},
                                    {"unexplained", "waits that nothing explains"}}) {
    if (const double lost = value_in(time.shares, part); lost >= kLeastShareShown)
      finding.evidence.push_back(
          fmt::format("on {}, {} goes to {}", time.node, format_percent(lost), words));
  }
  if (time.deadlocked_ratio >= kLeastShareShown)
    finding.evidence.push_back(fmt::format("all of its nodes hung in a collective for {} of it",
                                           format_percent(time.deadlocked_ratio)));
  if (!time.overhead_reason.empty())
    finding.evidence.push_back("the usual reason for the overhead is " +
                               spaced(time.overhead_reason));
  return finding;
}

std::optional<ClusterFinding> hang_finding(const ClusterContext& context, const ClusterJob& job) {
  const JobOnNodes& parts = context.facts.jobs.at(job.id);
  const NodeIds hung = hung_nodes(parts);
  if (hung.empty()) return std::nullopt;
  const std::string& reason = parts.at(*hung.begin()).hang;
  const std::string& first = context.facts.name_of(*hung.begin());
  return ClusterFinding{
      .kind = "hung_job",
      .severity = Severity::critical,
      .subject = job.id,
      .text = fmt::format("{} hangs on {}", job.id, listed(context.names_of(hung))),
      .evidence = {fmt::format("the verdict on {} is hang ({})", first, reason)},
      .advice = diagnose_advice(context, job, first, reason),
      .jobs = {job.id},
      .nodes = context.names_of(hung)};
}

}  // namespace

void judge_stalls(const ClusterContext& context, const std::vector<ClusterJob>& jobs,
                  ClusterFindings& findings) {
  std::set<std::string> explained;
  for (const auto& [name, source] : shared_sources(context)) {
    auto finding = source_finding(context, name, source);
    if (!finding) continue;
    for (const ClusterJob& job : jobs) {
      if (source.jobs.contains(job.id) && finding->nodes.contains(job.worst.node))
        explained.insert(job.id);
    }
    findings.push_back(std::move(*finding));
  }
  for (const ClusterJob& job : jobs) {
    if (auto hang = hang_finding(context, job)) {
      findings.push_back(std::move(*hang));
      continue;
    }
    if (job.is_stalled && !explained.contains(job.id))
      findings.push_back(job_finding(context, job, findings));
    if (job.checkpoint_ratio >= context.rules.threshold)
      findings.push_back(checkpoint_finding(job));
    if (auto finding = lost_time_finding(context, job)) findings.push_back(std::move(*finding));
  }
}

}  // namespace whystall
