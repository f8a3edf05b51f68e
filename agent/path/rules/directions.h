// Compares the way there with the way back.
#pragma once

#include "path/rules/locate.h"

namespace whystall {

bool are_opposite(const PathReport& one, const PathReport& other);

// Drops a fault that a report of the opposite direction has placed, or shows from the other end.
void place_by_opposite_reports(std::vector<Fault>& faults);

void judge_symmetry(const PathReport& there, const PathReport& back, PathJudgement& judgement);

}  // namespace whystall
