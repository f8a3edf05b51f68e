#include "cluster/rules/victims.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"

namespace whystall {
namespace {

struct Harm {
  std::vector<std::string> signs;
  bool goes_on = false;
  bool is_out_of_sight = false;
};

Harm harm_on(const ClusterContext& context, const NodeId& id, const std::string& job,
             const JobOnNode& part) {
  Harm harm;
  const std::string& name = context.facts.name_of(id);
  if (const NodeFacts* node = find_in(context.facts.nodes, id)) {
    for (const auto& [device, nic] : node->troubled_nics) {
      Rise losing;
      for (const auto& [kind, seen] : nic.findings) losing += is_loss_on_nic(kind) ? seen : Rise();
      if (losing.whole > 0) harm.signs.push_back(nic_phrase(name, device, nic));
      harm.goes_on |= losing.recent > 0;
      harm.is_out_of_sight |= losing.whole > 0 && !node->sees_rdma;
    }
  }
  const double waiting =
      share(value_in(part.reasons, "loss") + value_in(part.reasons, "rdma"), part.watched);
  if (waiting >= context.rules.threshold * kLingeringShare) {
    harm.signs.push_back(
        fmt::format("{} waits {} of its time on {} for data that the network has lost", job,
                    format_percent(waiting), name));
    harm.goes_on |= std::max(part.recent_stall_ratio, part.recent_input_ratio) >=
                    context.rules.threshold * kLingeringShare;
  }
  return harm;
}

// The job's nodes that are behind the link, or at the ends of a path over it.
NodeIds exposed_nodes(const ClusterContext& context, const std::map<NodeId, JobOnNode>& parts,
                      const NodeIds& behind, const PathSet& paths) {
  NodeIds exposed;
  bool reads_remotely = false;
  for (const NodeId& node : behind) {
    const JobOnNode* part = find_in(parts, node);
    if (!part) continue;
    exposed.insert(node);
    reads_remotely |= value_in(part->hops, "network") > 0;
  }
  // A job that lies wholly behind the link, and reads nothing over the network, has no need to
  // cross it.
  if (exposed.size() == parts.size() && behind.size() > 1 && !reads_remotely) exposed.clear();
  for (const auto* entry : paths.paths) {
    const NodeId* member = context.topology.node_with(entry->first.member);
    if (member && parts.contains(*member) && parts.contains(entry->first.node))
      exposed.insert({*member, entry->first.node});
  }
  return exposed;
}

}  // namespace

bool is_loss_on_nic(const std::string& kind) { return kind == "rdma_loss" || kind == "rdma_link"; }

std::string nic_phrase(const std::string& node, const std::string& name, const NicFacts& nic) {
  std::vector<std::string> rises;
  for (const auto& [counter, count] : largest_first(nic.events)) {
    // It rises by millions on a healthy port, and would always come first.
    if (counter == "port_xmit_wait" && !nic.findings.contains("rdma_congestion")) continue;
    if (rises.size() < 2) rises.push_back(fmt::format("{} rose by {:.0f}", counter, count));
  }
  const std::string what =
      rises.empty() ? "its error counters rose" : fmt::format("{}", fmt::join(rises, " and "));
  if (nic.bandwidth_drop <= 0) return fmt::format("on {} of {}, {}", name, node, what);
  return fmt::format("bandwidth on {} of {} fell {} while {}", name, node,
                     format_percent(nic.bandwidth_drop), what);
}

Victims victims_of(const ClusterContext& context, const NodeIds& behind, const PathSet& paths,
                   bool link_loses_probes) {
  Victims victims;
  std::vector<std::string> signs;
  for (const auto& [job, parts] : context.facts.jobs) {
    const NodeIds exposed = exposed_nodes(context, parts, behind, paths);
    if (exposed.empty()) continue;
    victims.crossing.insert(job);
    std::map<NodeId, Harm> harmed;
    for (const auto& [node, part] : parts) {
      if (Harm harm = harm_on(context, node, job, part); !harm.signs.empty())
        harmed[node] = std::move(harm);
    }
    // A large job crosses most links, so without proof of loss the harm must show beside this one.
    const bool is_near =
        std::ranges::any_of(behind.empty() ? exposed : behind,
                            [&](const NodeId& node) { return harmed.contains(node); });
    if (harmed.empty() || (!is_near && !link_loses_probes)) continue;
    // Trouble that goes on after a job has ended belongs to those that run there now.
    if (context.has_ended(job) &&
        std::ranges::any_of(harmed, [](const auto& entry) { return entry.second.goes_on; }))
      continue;
    victims.suffering.insert(job);
    for (auto& [node, harm] : harmed) {
      victims.still_suffer |= harm.goes_on || harm.is_out_of_sight;
      if (victims.nodes.insert(node).second)
        std::ranges::move(harm.signs, std::back_inserter(signs));
    }
  }
  add_some(std::move(signs), "NICs", victims.evidence);
  return victims;
}

}  // namespace whystall
