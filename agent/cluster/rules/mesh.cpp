// Findings from the mesh's probes alone: lossy links on which no port counts errors, loss that
// cannot be placed, and members that cannot be reached.
#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "cluster/rules/rules.h"
#include "cluster/rules/victims.h"

namespace whystall {
namespace {

using NodePair = std::pair<NodeId, std::string>;  // a node, and its member's address

std::map<NodePair, PathSet> by_pair(const PathSet& set) {
  std::map<NodePair, PathSet> pairs;
  for (const auto* entry : set.paths)
    pairs[{entry->first.node, entry->first.member}].paths.push_back(entry);
  return pairs;
}

std::string count_phrase(const Rise& lost, const Rise& sent) {
  return fmt::format("{:.0f} of {:.0f} ({})", lost.whole, sent.whole,
                     format_loss(share(lost.whole, sent.whole)));
}

std::vector<std::string> outbound_phrases(const ClusterContext& context, const PathSet& set) {
  std::vector<std::string> lines;
  for (const auto& [pair, paths] : by_pair(set)) {
    const ProbedPath total = paths.total();
    if (total.lost.whole == 0) continue;
    lines.push_back(fmt::format(
        "probes from {} to {}: {} are lost {}", context.facts.name_of(pair.first),
        context.topology.describe_hop(pair.second), count_phrase(total.lost, total.sent),
        total.direction_is_known ? "on the way out" : "on the way out or back"));
  }
  return lines;
}

ClusterFinding link_finding(const ClusterContext& context, const LossyLink& link) {
  const Topology& topology = context.topology;
  const PortKey* known = topology.port_with(link.to);
  const Topology::End* far = known ? topology.far_end(*known) : nullptr;
  const PortKey port = far && link.also_possible.empty() ? *known : PortKey();
  std::string place = "into " + topology.describe_hop(link.to);
  if (far) {
    place = fmt::format("from {} to {}", topology.describe(*far), known->name());
  } else if (!link.from.empty()) {
    place = fmt::format("from {} to {}", topology.describe_hop(link.from),
                        topology.describe_hop(link.to));
  }
  const NodeId* node = topology.node_with(link.to);
  const Victims victims = victims_of(context,
                                     far    ? topology.nodes_behind(*known)
                                     : node ? NodeIds{*node}
                                            : NodeIds(),
                                     link.through, true);
  const ProbedPath total = link.through.total();
  const double loss = share(total.lost.whole, total.sent.whole);
  ClusterFinding finding{.kind = "lossy_link",
                         .severity = !victims.suffering.empty() || loss >= PathRules().loss_critical
                                         ? Severity::critical
                                         : Severity::warning,
                         .subject = link.to,
                         .text = fmt::format("the link {} {} {} of probes", place,
                                             link.is_active ? "loses" : "lost", format_loss(loss)),
                         .evidence = loss_evidence(context, link),
                         .advice =
                             "look at the discards and queues of both its ends; if they are not "
                             "congested, take the link out of service",
                         .jobs = victims.suffering,
                         .nodes = context.names_of(victims.nodes),
                         .port = port,
                         .jobs_exposed = victims.crossing};
  if (!link.also_possible.empty()) {
    std::set<std::string> others;
    for (const std::string& hop : link.also_possible) others.insert(topology.describe_hop(hop));
    finding.evidence.push_back("the same paths also lead into " + listed(others) +
                               ", so the loss may be there instead");
  }
  if (!total.direction_is_known)
    finding.evidence.emplace_back("with no responder, loss on the way back would look the same");
  std::ranges::copy(victims.evidence, std::back_inserter(finding.evidence));
  if (!link.is_active) mark_recovered(finding);
  return finding;
}

// A finding that can name no link or port, only nodes.
ClusterFinding warning_about(const std::set<std::string>& names, std::string kind, std::string text,
                             std::string advice) {
  return {.kind = std::move(kind),
          .severity = Severity::warning,
          .subject = listed(names),
          .text = std::move(text),
          .advice = std::move(advice),
          .nodes = names};
}

void judge_unplaced(const ClusterContext& context, const PathSet& set, ClusterFindings& findings) {
  if (set.paths.empty()) return;
  const std::set<std::string> nodes = context.names_of(set.ends(context.topology));
  const auto blamed = std::ranges::find_if(findings, [&](const ClusterFinding& finding) {
    return finding.kind == "bad_port" &&
           std::ranges::any_of(finding.nodes,
                               [&](const std::string& node) { return nodes.contains(node); });
  });
  if (blamed != findings.end())
    return add_some(outbound_phrases(context, set), "pairs", blamed->evidence);
  ClusterFinding finding = warning_about(
      nodes, "path_loss", "probes are lost between " + listed(nodes) + ", and no link can be named",
      "look at the errors and discards of the switch ports between them");
  finding.jobs_exposed = context.jobs_on(set.ends(context.topology));
  add_some(outbound_phrases(context, set), "pairs", finding.evidence);
  finding.evidence.emplace_back(context.is_sprayed()
                                    ? "packets are sprayed, so a flow has no one path"
                                    : "no router on the way has answered a trace");
  if (set.total().lost.recent == 0 && context.sees_now(set.sources(), &NodeFacts::probes))
    mark_recovered(finding);
  findings.push_back(std::move(finding));
}

// Loss on the way back, whose route the prober cannot trace. The other member's own probes usually
// find that link, so this reports only the pairs that no such finding covers.
void judge_returns(const ClusterContext& context, const PathLosses& losses,
                   ClusterFindings& findings) {
  NodeIds senders = losses.unplaced.sources();
  std::set<std::string> receivers;
  for (const LossyLink& link : losses.links) {
    senders.merge(link.through.sources());
    for (const auto* entry : link.through.paths)
      receivers.insert(context.topology.describe_hop(entry->first.member));
  }
  PathSet all;
  for (const auto& entry : context.facts.paths) all.paths.push_back(&entry);
  std::vector<std::string> lines;
  PathSet losing;
  for (const auto& [pair, paths] : by_pair(all)) {
    const ProbedPath total = paths.total();
    const NodeId* member = context.topology.node_with(pair.second);
    const std::string& name = context.facts.name_of(pair.first);
    if (!is_real_loss(total.lost_returning, total.sent) || (member && senders.contains(*member)) ||
        receivers.contains(name))
      continue;
    lines.push_back(fmt::format("probes from {} reach {}, but {} answers are lost on the way back",
                                name, context.topology.describe_hop(pair.second),
                                count_phrase(total.lost_returning, total.sent)));
    std::ranges::copy(paths.paths, std::back_inserter(losing.paths));
  }
  if (lines.empty()) return;
  const std::set<std::string> nodes = context.names_of(losing.sources());
  ClusterFinding finding =
      warning_about(nodes, "return_loss", "packets are lost on the way back to " + listed(nodes),
                    "run whystall path on the peer, towards that node");
  finding.jobs_exposed = context.jobs_on(losing.ends(context.topology));
  add_some(std::move(lines), "pairs", finding.evidence);
  if (losing.total().lost_returning.recent == 0 &&
      context.sees_now(losing.sources(), &NodeFacts::probes))
    mark_recovered(finding);
  findings.push_back(std::move(finding));
}

// Members that some nodes cannot reach, while others can.
void judge_partitions(const ClusterContext& context, ClusterFindings& findings) {
  NodeIds nodes;
  std::vector<std::string> lines;
  for (const auto& [node, member] : context.facts.silent_pairs) {
    if (context.facts.unreachable_members.contains(member)) continue;
    nodes.insert(node);
    lines.push_back(fmt::format("{} gets no answer on any flow to {}, which others reach",
                                context.facts.name_of(node),
                                context.topology.describe_hop(member)));
  }
  if (nodes.empty()) return;
  const std::set<std::string> names = context.names_of(nodes);
  ClusterFinding finding = warning_about(
      names, "unreachable_peer", "part of the cluster cannot be reached from " + listed(names),
      "run whystall path there, towards that peer");
  finding.jobs_exposed = context.jobs_on(nodes);
  add_some(std::move(lines), "pairs", finding.evidence);
  findings.push_back(std::move(finding));
}

void judge_reachability(const ClusterContext& context, ClusterFindings& findings) {
  std::set<std::string> names;
  NodeIds nodes;
  for (const std::string& address : context.facts.unreachable_members) {
    names.insert(context.topology.describe_hop(address));
    if (const NodeId* node = context.topology.node_with(address)) nodes.insert(*node);
  }
  if (names.empty()) return;
  ClusterFinding finding = warning_about(
      names, "unreachable_node", "no peer can reach " + listed(names),
      "check that the node and its link are up, and that no firewall drops the mesh's port");
  finding.evidence = {"every flow of every peer that probes there goes unanswered"};
  finding.jobs = context.jobs_on(nodes);
  findings.push_back(std::move(finding));
}

}  // namespace

std::vector<std::string> loss_evidence(const ClusterContext& context, const LossyLink& link) {
  const ProbedPath total = link.through.total();
  std::vector<std::string> evidence{fmt::format(
      "the {} over it lost {} probes", format_count(link.through.paths.size(), "probed path"),
      count_phrase(total.lost, total.sent))};
  if (link.clean_paths_beside > 0)
    evidence[0] += fmt::format(", while {} from the same nodes lost none",
                               format_count(link.clean_paths_beside, "other path"));
  add_some(outbound_phrases(context, link.through), "pairs", evidence);
  return evidence;
}

void judge_mesh(const ClusterContext& context, const PathLosses& losses,
                ClusterFindings& findings) {
  judge_unplaced(context, losses.unplaced, findings);
  for (const LossyLink& link : losses.links) {
    if (!link.port) findings.push_back(link_finding(context, link));
  }
  judge_returns(context, losses, findings);
  judge_reachability(context, findings);
  judge_partitions(context, findings);
}

}  // namespace whystall
