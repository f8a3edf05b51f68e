// What the counters of RDMA ports say over a period.
//
// Each counter is a sign of one kind of trouble (frame/rdma.h). A healthy port counts a few of
// most, so signs make a finding only if they are many for the traffic, if bandwidth fell while they
// came (slowdowns.h), if the link was long paused, or if even one is severe. A finding is critical
// with a fall or a severe sign, or when it is harmful and a second counter agrees. A healthy port
// counts plenty of InfiniBand's waits for credits and of EFA's time-outs, so those need the fall.
//
// Limits: the counters are for a port, and not for a job. Only the names of InfiniBand, mlx5, EFA
// and Soft-RoCE are known, and the thresholds have met no real card.
#pragma once

#include <vector>

#include "frame/rdma.h"
#include "stall/model/report.h"

namespace whystall {

struct PortTrouble {
  RdmaTrouble kind = RdmaTrouble::loss;
  bool is_critical = false;
  bool slows_traffic = false;  // enough to explain a wait
  double bandwidth_drop = 0;   // 0 if none was seen
  std::string evidence;
  std::string advice;

  Finding finding(const RdmaPortKey& port) const;
};

// Root causes come first. Loss that a bad cable or a full receiver explains is told as part of
// that.
std::vector<PortTrouble> troubles_of(const RdmaPortKey& key, const RdmaPort& port);

// Of every port, and between them.
std::vector<Finding> fabric_findings(const RdmaPorts& ports);

}  // namespace whystall
