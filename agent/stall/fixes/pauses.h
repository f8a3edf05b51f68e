// Tells a stall that comes in rare pauses from a steady one.
#pragma once

#include "stall/period.h"

namespace whystall {

struct Pauses {
  double seconds = 0;  // the mean
  double share = 0;    // of the time spent taking batches
  double steps_apart = 0;
  bool start_epochs = false;
  Nanos shortest = 0;  // a step that waits this long has one
};

std::optional<Pauses> find_pauses(const RankPeriod& rank);

}  // namespace whystall
