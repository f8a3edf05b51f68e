// The agents' findings about RDMA ports, where no link accounts for them.
#include <fmt/format.h>

#include "base/maps.h"
#include "cluster/rules/rules.h"
#include "cluster/rules/victims.h"

namespace whystall {
namespace {

struct NicGroup {
  NodeIds nodes;
  std::vector<std::string> lines;
  bool goes_on = false;
};

std::pair<std::string, std::string> words_for_nic_trouble(const std::string& kind) {
  if (kind == "rdma_loss")
    return {"RDMA packets are lost",
            "no switch port or probed link explains it: look at the discards and at PFC on these "
            "nodes' leaves"};
  if (kind == "rdma_congestion")
    return {"RDMA traffic is held back by congestion", "look for an incast, or for uneven uplinks"};
  if (kind == "rdma_link")
    return {"an RDMA link has errors or flaps",
            "drain the node, and check its cable and transceivers"};
  if (kind == "rdma_slow_receiver")
    return {"an RDMA receiver cannot keep up", "check the node's PCIe link and memory bandwidth"};
  if (kind == "rdma_imbalance")
    return {"NICs carry unequal shares", "check NCCL_IB_HCA and the node's topology"};
  return {"the agent reports " + kind, "run whystall diagnose there"};
}

}  // namespace

void judge_nics(const ClusterContext& context, ClusterFindings& findings) {
  std::map<std::string, bool> explained;  // by node: whether that cause is still active
  for (const ClusterFinding& finding : findings) {
    if (finding.kind != "bad_port" && finding.kind != "lossy_link") continue;
    // A port that has been down for all of the recent part explains nothing in it.
    const bool is_current = finding.course == Course::active ||
                            (finding.course == Course::recovering &&
                             total_of(context.facts.ports.at(finding.port).errors).recent > 0);
    for (const std::string& node : finding.nodes) explained[node] |= is_current;
  }
  std::map<std::string, NicGroup> groups;
  for (const auto& [id, node] : context.facts.nodes) {
    const bool* by_current = find_in(explained, context.facts.name_of(id));
    for (const auto& [device, nic] : node.troubled_nics) {
      for (const auto& [kind, seen] : nic.findings) {
        if (is_loss_on_nic(kind) && by_current && (*by_current || seen.recent == 0)) continue;
        NicGroup& group = groups[kind];
        group.nodes.insert(id);
        group.lines.push_back(
            kind == "rdma_imbalance"
                ? fmt::format("{} of {} stands out", device, context.facts.name_of(id))
                : nic_phrase(context.facts.name_of(id), device, nic));
        group.goes_on |= seen.recent > 0;
      }
    }
  }
  for (auto& [kind, group] : groups) {
    const auto [what, advice] = words_for_nic_trouble(kind);
    const std::set<std::string> names = context.names_of(group.nodes);
    ClusterFinding finding{.kind = kind,
                           .severity = Severity::warning,
                           .subject = listed(names),
                           .text = what + " on " + listed(names),
                           .advice = advice,
                           .jobs = context.jobs_on(group.nodes),
                           .nodes = names};
    add_some(std::move(group.lines), "NICs", finding.evidence);
    if (!group.goes_on && context.sees_now(group.nodes, &NodeFacts::sees_rdma))
      mark_recovered(finding);
    findings.push_back(std::move(finding));
  }
}

}  // namespace whystall
