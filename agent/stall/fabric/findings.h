// What the counters of RDMA ports say over a period.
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

// The root first: a bad cable or a full receiver explains the loss that it causes.
std::vector<PortTrouble> troubles_of(const RdmaPortKey& key, const RdmaPort& port);

// Of every port, and between them.
std::vector<Finding> fabric_findings(const RdmaPorts& ports);

}  // namespace whystall
