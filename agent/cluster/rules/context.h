// What the rules for a cluster share.
#pragma once

#include "cluster/model/report.h"
#include "cluster/rules/topology.h"

namespace whystall {

// A stall that reaches only this share of the threshold is not reported by itself. It is still
// enough to show that a known trouble goes on, or that a bad link hurts a job.
inline constexpr double kLingeringShare = 0.5;

struct ClusterContext {
  const ClusterFacts& facts;
  const ClusterRules& rules;
  const Topology& topology;

  bool is_sprayed() const;

  // Whether all these nodes still report, with the part that `sight` names working. Only then does
  // a lack of trouble mean recovery.
  bool sees_now(const NodeIds& nodes, bool NodeFacts::*sight) const;
  bool has_ended(const std::string& job) const;

  std::set<std::string> names_of(const NodeIds& nodes) const;
  std::set<std::string> jobs_on(const NodeIds& nodes) const;
};

// "a, b and c", or "a, b, c and 5 more".
std::string listed(const std::set<std::string>& names);

// The first few lines, and one that counts the rest.
void add_some(std::vector<std::string> lines, std::string_view noun,
              std::vector<std::string>& evidence);

// Also lowers the finding to `info` and drops its advice, since it needs no action.
void mark_recovered(ClusterFinding& finding);

}  // namespace whystall
