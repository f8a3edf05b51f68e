#pragma once

#include <map>

#include "frame/frame.h"

namespace whystall {

// Sets a port's traffic during each kind of trouble against its traffic just before.
class SlowdownTracker {
 public:
  // Fills in the slowdowns of one tick's ports.
  void add(const std::map<RdmaPortKey, std::vector<RdmaSample>>& samples, RdmaPorts& tick);

 private:
  class Spells {
   public:
    void add(const RdmaSample& sample, bool is_troubled, Slowdown& into);

   private:
    bool is_idle(const RdmaSample& sample) const;
    void learn_calm(const RdmaSample& sample);
    void compare(const RdmaSample& sample, Slowdown& into) const;

    // Collectives come in fits, so the usual rate is that of the time in which anything moves.
    Slowdown calm_;  // fading with time
    Nanos calm_idle_ = 0;
    Nanos calm_until_ = 0;
    bool is_open_ = false;
    std::vector<RdmaSample> since_trouble_;  // which belong to the spell if more trouble follows
  };

  std::map<RdmaPortKey, std::array<Spells, kTroubleKinds>> ports_;
};

}  // namespace whystall
