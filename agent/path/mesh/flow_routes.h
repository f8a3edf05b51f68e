#pragma once

#include <map>
#include <vector>

#include "path/model/trace.h"

namespace whystall {

// The route of each flow to one neighbour, kept from trace to trace: switches limit their answers,
// so one trace may miss hops that an earlier one saw.
class FlowRoutes {
 public:
  void add_trace(const std::vector<ProbeOutcome>& outcomes);
  std::string path_of(FlowId flow) const;

 private:
  std::map<FlowId, std::vector<std::string>> routes_;
  bool is_sprayed_ = false;
};

}  // namespace whystall
