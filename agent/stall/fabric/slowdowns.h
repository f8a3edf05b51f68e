// Compares an RDMA port's traffic during each kind of trouble with its traffic just before.
//
// While a port is calm, its usual rate is learnt as a fading mean. Collectives come in bursts, so
// only the samples in which something moves count towards it. During trouble, the bytes that moved
// are added up beside those that the usual rate would have moved.
//
// Limits: trouble that was there from the first sample has no calm to compare with. A counter that
// is read once a second can only mark its whole tick as troubled.
#pragma once

#include <map>

#include "frame/frame.h"

namespace whystall {

class SlowdownTracker {
 public:
  // Fills in the slowdowns of one tick's ports.
  void add(const std::map<RdmaPortKey, std::vector<RdmaSample>>& samples, RdmaPorts& tick);

 private:
  // For one kind of trouble on one port.
  class Comparison {
   public:
    void add(const RdmaSample& sample, bool is_troubled, Slowdown& into);

   private:
    bool is_idle(const RdmaSample& sample) const;
    void learn_calm(const RdmaSample& sample);
    void compare(const RdmaSample& sample, Slowdown& into) const;

    Slowdown calm_;        // the calm samples with traffic, fading with time
    Nanos calm_idle_ = 0;  // the length of those without
    Nanos calm_until_ = 0;
    bool is_open_ = false;                   // the trouble may still be going on
    std::vector<RdmaSample> since_trouble_;  // they count as troubled if more trouble follows
  };

  std::map<RdmaPortKey, std::array<Comparison, kTroubleKinds>> ports_;
};

}  // namespace whystall
