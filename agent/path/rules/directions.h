// Compares the way there with the way back.
#pragma once

#include "path/rules/locate.h"

namespace whystall {

bool are_opposite(const PathReport& one, const PathReport& other);

// Drops each symptom that a report of the opposite direction explains better, and notes on the
// explaining fault which report it accounts for.
void place_by_opposite_reports(std::vector<Fault>& faults);

void judge_symmetry(const PathReport& there, const PathReport& back, PathJudgement& judgement);

}  // namespace whystall
