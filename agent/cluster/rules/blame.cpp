#include "cluster/rules/blame.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "cluster/rules/jobs.h"

namespace whystall {
namespace {

bool has_a_shared_cause(const ClusterJob& job, const std::vector<ClusterFinding>& findings) {
  return std::ranges::any_of(findings, [&](const ClusterFinding& finding) {
    return (finding.kind == "bad_port" || finding.kind == "lossy_link" ||
            finding.kind == "slow_storage") &&
           (finding.jobs.contains(job.id) || finding.jobs_exposed.contains(job.id));
  });
}

}  // namespace

std::string main_source(const JobOnNode& part, const std::string& reason) {
  const std::string source = greatest_of(part.sources);
  const ReasonInfo* known = reason_named(reason);
  if (known && (known->group == ReasonGroup::cpu || !part.reasons.contains(reason))) return {};
  return 2 * value_in(part.sources, source) >= value_in(part.reasons, reason) ? source : "";
}

std::size_t count_other_readers(const ClusterContext& context, const std::set<std::string>& sources,
                                const NodeIds& nodes) {
  return static_cast<std::size_t>(
      std::ranges::count_if(context.facts.nodes, [&](const auto& entry) {
        return !nodes.contains(entry.first) &&
               std::ranges::any_of(sources, [&](const std::string& name) {
                 return entry.second.sources_read.contains(name);
               });
      }));
}

bool is_jobs_own(const std::string& reason) {
  const ReasonInfo* known = reason_named(reason);
  return known && known->hop == Hop::ingest && known->reason != Reason::host_network;
}

// Ranks may do unlike work, as when one reads for all, so a slow part is no proof of a bad one.
std::string node_fault(const ClusterContext& context, const ClusterJob& job, const NodeId& node,
                       const std::string& reason, const std::vector<ClusterFinding>& findings) {
  const ReasonInfo* known = reason_named(reason);
  const std::string& name = context.facts.name_of(node);
  if (!known || !job.has_straggler || job.nodes < 2 || name != job.worst.node) return {};
  const std::string source = main_source(context.facts.jobs.at(job.id).at(node), reason);
  switch (known->reason) {
    case Reason::slow_device:
      return fmt::format("unless its ranks read more than the others, mend or replace {} on {}",
                         source.empty() ? "the disk" : source, name);
    case Reason::slow_copy:
      return fmt::format("unless its ranks copy more than the others, check the PCIe links of {}",
                         name);
    case Reason::host_network:
      return fmt::format("check the NIC and the queues of {}, or drain it", name);
    case Reason::slow_filesystem:
    case Reason::unresponsive:
    case Reason::recovery:
    case Reason::loss:
    case Reason::queueing:
    case Reason::rdma:
      if (!may_be_shared(source) || count_other_readers(context, {source}, {node}) == 0 ||
          has_a_shared_cause(job, findings))
        return {};
      return fmt::format("check the link and the mount of {}, or drain it", name);
    default:
      return {};
  }
}

std::string diagnose_advice(const ClusterContext& context, const ClusterJob& job,
                            const std::string& node_name, const std::string& reason) {
  if (context.facts.coverage == Coverage::summaries) return {};
  if (context.has_ended(job.id)) {
    return fmt::format("for the evidence, run on {}: whystall {}", node_name,
                       job.names.workload.starts_with("slurm/")
                           ? "summary --job " + shell_word(job.names.workload)
                           : "incidents");
  }
  const bool has_fix = std::ranges::any_of(context.facts.jobs.at(job.id), [&](const auto& entry) {
    return context.facts.name_of(entry.first) == node_name &&
           value_in(entry.second.explanations, reason).fix;
  });
  return fmt::format("for the {}, run on {}: whystall diagnose --last 5m --job {}",
                     has_fix ? "evidence and the code" : "fix", node_name,
                     shell_word(job.names.workload));
}

NodeIds hung_nodes(const JobOnNodes& parts) {
  NodeIds waiting;
  NodeIds stuck;
  bool any_moves = false;
  for (const auto& [node, part] : parts) {
    if (part.hang.empty()) {
      any_moves |= part.runs_now;
    } else {
      (part.hang == info(Reason::in_collective).name ? waiting : stuck).insert(node);
    }
  }
  return !stuck.empty() || any_moves ? stuck : waiting;
}

bool is_of_one_job(const ClusterFinding& finding) {
  constexpr std::array kKinds{"hung_job", "straggler", "stalled_job", "slow_checkpoint",
                              "lost_time"};
  return std::ranges::count(kKinds, finding.kind) > 0;
}

}  // namespace whystall
