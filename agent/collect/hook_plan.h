#pragma once

#include <cstdint>

#include "frame/shedding.h"

namespace whystall {

// Which hooks are attached until the next tick.
struct HookPlan {
  ByDetail<bool> resting;
  std::uint32_t stage_weight = 1;  // the ticks that a tick of timed packets stands for
  // Whether those are wanted that cost something for each I/O, and only explain a wait for one.
  bool traces_io = false;
};

}  // namespace whystall
