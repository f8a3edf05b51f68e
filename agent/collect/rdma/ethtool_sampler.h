#pragma once

#include "collect/rdma/command_budget.h"
#include "frame/rdma.h"
#include "host/namespaces.h"

namespace whystall {

// Reads ethtool's counters for all RDMA ports on one thread, since each read takes a global lock.
// One read is dozens of commands, so the ports that it says little about take turns.
class EthtoolSampler {
 public:
  struct Interface {
    std::string name;
    bool can_be_paused = false;  // it is Ethernet, and has RDMA traffic
  };
  using Interfaces = std::map<RdmaPortKey, Interface>;

  // Keeps the health counters, and those that match `also`.
  EthtoolSampler(Interfaces interfaces, NetworkNamespaces namespaces, std::vector<std::string> also,
                 CommandBudget budget);

  void await_first_pass(Nanos deadline) const { thread_.await_first_pass(deadline); }

  void follow(Interfaces interfaces);
  // Adds nothing while a read hangs.
  void add_totals(Nanos now, RdmaPorts& ports) const;

 private:
  struct Totals {
    Counts counts;
    Nanos clock = 0;
    // The port's own events when they were last joined with these, and the result.
    Counts of_port;
    Counts joined;
  };
  struct Exchange {
    Interfaces interfaces;
    std::map<RdmaPortKey, Totals> totals;
    Nanos next_due = 0;
  };
  class Loop;

  Shared<Exchange> exchange_;
  Background thread_;
};

}  // namespace whystall
