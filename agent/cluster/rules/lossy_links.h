// Finds the links that failing paths share.
#pragma once

#include "cluster/rules/context.h"

namespace whystall {

struct PathSet {
  std::vector<const std::pair<const ProbedPathKey, ProbedPath>*> paths;

  ProbedPath total() const;
  NodeIds sources() const;
  NodeIds ends(const Topology& topology) const;
};

struct LossyLink {
  std::optional<PortKey> port;  // a port with errors, if its cable explains the loss as well as any
  // The hops at its two ends. `from` is empty if the paths come from several.
  std::string from;
  std::string to;
  std::set<std::string> also_possible;
  PathSet through;
  std::size_t clean_paths_beside = 0;  // from the same nodes
  bool is_active = true;
};

struct PathLosses {
  std::vector<LossyLink> links;
  std::map<PortKey, PathSet> through_ports;  // of those with errors, both ways
  PathSet unplaced;                          // lossy, but sprayed or never traced
};

PathLosses locate_losses(const ClusterContext& context);

// Whether the loss is large enough to report, over the whole window or its recent part.
bool is_real_loss(const Rise& lost, const Rise& sent);

}  // namespace whystall
