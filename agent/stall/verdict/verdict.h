// Judges one rank over a window: healthy or not, the causes in order, what is ruled out, and how
// sure that is.
//
// The time has been charged to reasons tick by tick already. The verdict is the largest reason of
// the largest cause. Confidence follows from that reason's share, and is lowered by each doubt,
// such as a short window, a guessed round trip or a collector that is off.
//
// Nothing is ruled out that the unknown part of the loss could hide.
#pragma once

#include "stall/verdict/evidence.h"

namespace whystall {

// Predicting the fixes' gains takes far longer than all the rest.
enum class Fixes : std::uint8_t { planned, left_out };

// A rank is healthy when stalls, checkpoints, overhead and unexplained time together cost it less
// than `threshold` of its time.
Verdict judge(const RankContext& context, double threshold, Fixes fixes = Fixes::planned);

// A cheaper judge(): the same causes, but no confidence, and no evidence or advice unless the rank
// is idle.
Verdict judge_without_words(const RankPeriod& rank, double threshold);

// Whether the rank ran and was not stalled. If this holds for each of several periods, it holds for
// their sum, which then need not be added up.
bool is_plainly_healthy(const RankPeriod& rank, double threshold);

}  // namespace whystall
