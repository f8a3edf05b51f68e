#pragma once

#include "analysis/stall/evidence.h"

namespace whystall {

// A rank is healthy when stalls and checkpoints together cost it less than `threshold` of its time.
Verdict judge(const Scene& scene, double threshold);

}  // namespace whystall
