// Which jobs a bad link hurts. A job crosses the link if it has nodes both behind it and elsewhere,
// or at both ends of a probed path over it. It suffers if its NICs retransmit, or its trainers wait
// for lost data.
#pragma once

#include "cluster/rules/lossy_links.h"

namespace whystall {

struct Victims {
  std::set<std::string> crossing;  // jobs that have reason to use the link
  std::set<std::string> suffering;
  NodeIds nodes;  // where they show it
  bool still_suffer = false;
  std::vector<std::string> evidence;
};

// `behind` are the nodes that LLDP puts on one side of the link, and `paths` the probed ones that
// cross it. NICs count by port, not by job, so a job is held to use all those of its nodes.
Victims victims_of(const ClusterContext& context, const NodeIds& behind, const PathSet& paths,
                   bool link_loses_probes);

// "bandwidth on mlx5_0 of gpu7 fell 60% while roce_adp_retrans rose by 1200"
std::string nic_phrase(const std::string& node, const std::string& name, const NicFacts& nic);

bool is_loss_on_nic(const std::string& kind);

}  // namespace whystall
