// What the report cannot speak for. An empty answer is never taken for health.
#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "cluster/rules/rules.h"
#include "path/model/mesh.h"

namespace whystall {
namespace {

template <typename Match>
std::set<std::string> nodes_where(const ClusterFacts& facts, Match match) {
  std::set<std::string> names;
  for (const auto& [id, node] : facts.nodes) {
    if (match(node)) names.insert(facts.name_of(id));
  }
  return names;
}

void add_missing_nodes(const ClusterContext& context, std::vector<MissingData>& missing) {
  const ClusterFacts& facts = context.facts;
  const auto reporting = nodes_where(facts, [](const NodeFacts& node) { return node.reports_now; });
  auto silent = nodes_where(facts, [](const NodeFacts& node) { return !node.reports_now; });
  silent.merge(context.names_of(facts.unscraped));
  std::erase_if(silent, [&](const std::string& name) { return reporting.contains(name); });
  if (reporting.empty()) {
    missing.push_back(
        {"nodes", "no agent has reported in the last " + format_seconds(to_seconds(facts.recent)),
         "check that this store scrapes whystall agent, and check --tenant and --label", true});
    return;
  }
  if (!silent.empty())
    missing.push_back({"nodes", "nothing recent has come from " + listed(silent),
                       "check those agents, and their scrapes"});
  const auto blind =
      nodes_where(facts, [](const NodeFacts& node) { return node.reports_now && !node.sees_jobs; });
  if (!blind.empty())
    missing.push_back({"jobs", "the sched collector is not running on " + listed(blind),
                       "run whystall doctor there"});
  if (facts.jobs.empty())
    missing.push_back({"jobs", "no agent has seen a training job",
                       "if one runs, name its cgroup in jobs.cgroups"});
  const auto without_rdma =
      nodes_where(facts, [](const NodeFacts& node) { return node.reports_now && !node.sees_rdma; });
  if (!without_rdma.empty())
    missing.push_back({"RDMA", "no RDMA port is watched on " + listed(without_rdma),
                       "if they have one, run whystall doctor there"});
  const auto not_probing =
      nodes_where(facts, [](const NodeFacts& node) { return node.reports_now && !node.probes; });
  if (!not_probing.empty() && facts.coverage == Coverage::everything)
    missing.push_back({"paths", "no probe of the mesh is answered on " + listed(not_probing),
                       "give the agents --mesh.peers-file, or read their logs"});
}

void add_unbilled_nodes(const ClusterContext& context, std::vector<MissingData>& missing) {
  NodeIds unbilled;
  for (const auto& [id, parts] : context.facts.jobs) {
    for (const auto& [node, part] : parts) {
      if (!part.lockstep_gpus) unbilled.insert(node);
    }
  }
  if (!unbilled.empty())
    missing.push_back({"the bill",
                       "it has nothing from " + listed(context.names_of(unbilled)) +
                           ", where jobs have no whystall_lockstep_gpus",
                       "upgrade those agents, or let the store keep all their series"});
}

// A switch that only bridges has no address, so one without any is a gap only beside a hop that is
// nobody's.
void add_missing_addresses(const ClusterFacts& facts, std::vector<MissingData>& missing) {
  std::set<std::string, std::less<>> known{std::string(kSilentHop), std::string(kSprayedPath)};
  std::map<std::string, bool> has_address;  // by switch
  for (const auto& [key, port] : facts.ports) {
    known.insert(port.addresses.begin(), port.addresses.end());
    has_address[key.device] |= !port.addresses.empty();
  }
  std::set<std::string> without;
  for (const auto& [device, has_any] : has_address) {
    if (!has_any) without.insert(device);
  }
  const auto is_tied = [&](const auto& entry) {
    return std::ranges::all_of(split(entry.first.path),
                               [&](std::string_view hop) { return known.contains(hop); });
  };
  if (without.empty() ||
      (without.size() < has_address.size() && std::ranges::all_of(facts.paths, is_tied)))
    return;
  missing.push_back(
      {"switches' addresses",
       "none is known of " + listed(without) + ", so probed paths cannot be tied to their ports",
       "read them with whystall-gnmi or, for Cumulus, list them under addresses in its config"});
}

void add_missing_switches(const ClusterContext& context, std::vector<MissingData>& missing) {
  const ClusterFacts& facts = context.facts;
  if (!facts.silent_switches.empty())
    missing.push_back({"switches",
                       "whystall-gnmi gets nothing from " + listed(facts.silent_switches),
                       "read its log"});
  if (!facts.refused_subscriptions.empty())
    missing.push_back({"switches",
                       "these paths are not served: " + listed(facts.refused_subscriptions),
                       "correct them in the config of whystall-gnmi"});
  if (facts.ports.empty()) {
    missing.push_back(
        {"switches", "no switch has reported a port", "run whystall-gnmi, and scrape it"});
    return;
  }
  std::set<std::string> uncounted;
  std::set<std::string> uncabled;
  std::set<std::string> cabled;
  for (const auto& [key, port] : facts.ports) {
    if (facts.silent_switches.contains(key.device)) continue;
    if (!facts.switches_counting_errors.contains(key.device)) uncounted.insert(key.device);
    (context.topology.far_end(key) ? cabled : uncabled).insert(key.device);
  }
  std::erase_if(uncabled, [&](const std::string& device) { return cabled.contains(device); });
  if (!uncounted.empty())
    missing.push_back({"port errors", "no recent error counter has come from " + listed(uncounted),
                       "check their export"});
  if (!uncabled.empty())
    missing.push_back(
        {"LLDP",
         "the neighbours of " + listed(uncabled) + " are not known, so neither are their uplinks",
         "turn on LLDP, and read it with whystall-gnmi"});
  add_missing_addresses(facts, missing);
}

}  // namespace

std::vector<MissingData> missing_data(const ClusterContext& context) {
  // Queries that failed alike are told once. What they left empty would only mislead.
  std::map<std::pair<std::string, std::string>, std::set<std::string>> failed;
  for (const MissingData& failure : context.facts.failures)
    failed[{failure.why, failure.remedy}].insert(failure.what);
  std::vector<MissingData> missing;
  missing.reserve(failed.size());
  for (const auto& [cause, subjects] : failed)
    missing.push_back({listed(subjects), cause.first, cause.second, true});
  if (!missing.empty() || context.facts.coverage == Coverage::summaries) return missing;
  add_missing_nodes(context, missing);
  if (context.facts.bill) add_unbilled_nodes(context, missing);
  if (context.facts.coverage == Coverage::everything) add_missing_switches(context, missing);
  return missing;
}

}  // namespace whystall
