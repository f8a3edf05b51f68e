#pragma once

#include <map>

#include "frame/frame.h"

namespace whystall {

// Whose share each watched process draws on. One that names no job stays in the one that it was in,
// or else goes with its parent.
class Claimants {
 public:
  void follow(const Frame& frame);

  const std::map<Pid, Claimant>& all() const { return claimants_; }

 private:
  std::map<Pid, Claimant> claimants_;
};

}  // namespace whystall
