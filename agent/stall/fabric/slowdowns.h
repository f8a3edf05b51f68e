// Compares an RDMA port's traffic during each kind of trouble with its traffic just before.
//
// Trouble is a surge of its signs (frame/surges.h). While a port is calm, its usual rate is learnt
// as a fading mean. Collectives come in bursts, so only the samples in which something moves count
// towards it. During trouble, the bytes that moved are added up beside those that the usual rate
// would have moved.
//
// Limits: trouble that was there from the first sample has no calm to compare with. A counter that
// is read once a second can only mark its whole tick as troubled, and one of ethtool's all ticks
// until its next reading.
#pragma once

#include <map>

#include "frame/frame.h"
#include "frame/surges.h"

namespace whystall {

class SlowdownTracker {
 public:
  // Fills in the slowdowns of one tick's ports.
  void add(const std::map<RdmaPortKey, std::vector<RdmaSample>>& samples, RdmaPorts& tick);

 private:
  // For one kind of trouble on one port, or for its routine sign.
  class Comparison {
   public:
    // What was troubled reaches `into` only once the trouble `has_lasted`.
    void add(const RdmaSample& sample, bool is_troubled, bool has_lasted, Slowdown& into);

    // For trouble that is told late: unlearns all since `earlier`, if that knew the usual rate.
    void go_back_to(const Comparison& earlier);

    // Whether a sample with trouble and no traffic is known to have had something to send.
    bool trouble_shows_demand = false;

   private:
    bool is_idle(const RdmaSample& sample) const;
    void learn_calm(const RdmaSample& sample);
    void compare(const RdmaSample& sample);

    Slowdown calm_;        // the calm samples with traffic, fading with time
    Nanos calm_idle_ = 0;  // the length of those without
    Nanos calm_until_ = 0;
    bool is_open_ = false;                   // the trouble may still be going on
    std::vector<RdmaSample> since_trouble_;  // they count as troubled if more trouble follows
    Slowdown unconfirmed_;
  };

  struct Port {
    Port() { routine.trouble_shows_demand = true; }

    void follow_ethtool(const RdmaPort& tick);

    PortSurges surges;
    std::array<Comparison, kTroubleKinds> kinds;
    Comparison routine;
    // What ethtool's last reading showed, and `kinds` as they were before it.
    std::array<bool, kTroubleKinds> ethtool_signs{};
    std::array<Comparison, kTroubleKinds> before_ethtool;
  };

  std::map<RdmaPortKey, Port> ports_;
};

}  // namespace whystall
