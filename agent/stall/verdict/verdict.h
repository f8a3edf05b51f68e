#pragma once

#include "stall/verdict/evidence.h"

namespace whystall {

// A rank is healthy when stalls and checkpoints together cost it less than `threshold` of its time.
Verdict judge(const RankContext& context, double threshold);

// The same reasons, with no confidence. Only an idle or a hung verdict has its words.
Verdict judge_without_words(const RankPeriod& rank, double threshold);

// It ran and was not stalled. What holds for each of several periods holds for their sum.
bool is_plainly_healthy(const RankPeriod& rank, double threshold);

}  // namespace whystall
