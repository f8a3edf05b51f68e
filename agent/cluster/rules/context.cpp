#include "cluster/rules/context.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"

namespace whystall {
namespace {

// Keeps a finding short on a large cluster. The JSON's lists of jobs and nodes are whole.
constexpr std::size_t kMostNamed = 4;

}  // namespace

// Half of the probing nodes must see spraying, since a route that changes in the middle of a trace
// looks the same to a few.
bool ClusterContext::is_sprayed() const {
  if (rules.adaptive_routing || facts.nodes_seeing_spray == 0) return rules.adaptive_routing;
  const auto probing =
      std::ranges::count_if(facts.nodes, [](const auto& entry) { return entry.second.probes; });
  return 2 * facts.nodes_seeing_spray >= static_cast<double>(probing);
}

bool ClusterContext::has_ended(const std::string& job) const {
  if (facts.coverage == Coverage::summaries) return false;  // they do not say
  return std::ranges::all_of(facts.jobs.at(job), [&](const auto& entry) {
    return !entry.second.runs_now && sees_now({entry.first}, &NodeFacts::sees_jobs);
  });
}

bool ClusterContext::sees_now(const NodeIds& nodes, bool NodeFacts::*sight) const {
  return facts.failures.empty() && std::ranges::all_of(nodes, [&](const NodeId& id) {
           const NodeFacts* node = find_in(facts.nodes, id);
           return node && node->reports_now && node->*sight;
         });
}

std::set<std::string> ClusterContext::names_of(const NodeIds& nodes) const {
  std::set<std::string> names;
  for (const NodeId& node : nodes) names.insert(facts.name_of(node));
  return names;
}

std::set<std::string> ClusterContext::jobs_on(const NodeIds& nodes) const {
  std::set<std::string> jobs;
  for (const auto& [id, parts] : facts.jobs) {
    if (std::ranges::any_of(parts, [&](const auto& part) { return nodes.contains(part.first); }))
      jobs.insert(id);
  }
  return jobs;
}

std::string listed(const std::set<std::string>& names) {
  return format_list({names.begin(), names.end()}, kMostNamed);
}

void add_some(std::vector<std::string> lines, std::string_view noun,
              std::vector<std::string>& evidence) {
  if (const std::size_t count = lines.size(); count > kMostNamed) {
    lines.resize(kMostNamed);
    lines.back() = fmt::format("and {} more {}", count - kMostNamed + 1, noun);
  }
  std::ranges::move(lines, std::back_inserter(evidence));
}

void mark_recovered(ClusterFinding& finding) {
  finding.course = Course::recovered;
  finding.severity = Severity::info;
  finding.advice.clear();
}

}  // namespace whystall
