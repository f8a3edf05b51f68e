// What the rules for a cluster share.
#pragma once

#include "cluster/model/report.h"
#include "cluster/rules/topology.h"

namespace whystall {

struct ClusterContext {
  const ClusterFacts& facts;
  const ClusterRules& rules;
  const Topology& topology;

  bool is_sprayed() const;

  // Whether the absence of a trouble on these nodes lately can be trusted.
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

// What is over needs no action.
void mark_recovered(ClusterFinding& finding);

}  // namespace whystall
