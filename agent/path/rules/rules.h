// The rules, one function for each. docs/network-and-paths.md states them.
#pragma once

#include "path/rules/locate.h"

namespace whystall {

// These place a fault better the more reports they have.
void judge_loss(Reports reports, const PathRules& rules, PathJudgement& judgement);
void judge_latency(Reports reports, const PathRules& rules, PathJudgement& judgement);

// The baseline may be null.
void judge_reach(const PathReport& report, const PathReport* baseline, PathJudgement& judgement);
void judge_first_hop(const PathReport& report, const PathRules& rules, PathJudgement& judgement);
void judge_moves(const PathReport& report, PathJudgement& judgement);
void judge_against_baseline(const PathReport& report, const PathReport& baseline,
                            const PathRules& rules, PathJudgement& judgement);

// The mean, less what a few slow answers may have added to it.
std::optional<double> settled_latency(const PathHop& hop);

}  // namespace whystall
