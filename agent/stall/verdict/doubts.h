// What a verdict must own up to, since neither a frame nor a wake-up shows it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stall/period.h"

namespace whystall {

bool hardly_ran(const RankPeriod& rank);

// For a rank that shows no loss: why it might be starving all the same. Its verdict is then
// `unknown`. Empty if it can be called healthy.
std::optional<Cause> why_not_surely_healthy(const RankPeriod& rank, double threshold);

// Whether much of the loss is laid to work that only went on at the same time.
bool is_much_guessed(const RankPeriod& rank);

// Whether the stall is taken for one only since the trainer has no other way to get its data.
bool may_be_no_input(const RankPeriod& rank);

// For a rank that is stalled.
void note_guesses(const RankPeriod& rank, std::vector<std::string>& notes);

}  // namespace whystall
