// The rules that turn traced paths into findings, one function for each. They are pure, so a live
// trace and an imported report are judged alike.
//
// Loss and delay go through the same three steps: find where the trouble sets in on each path (a
// symptom), find the link that the symptoms share (locate.h), and put that into words (wording.h).
// Trouble counts only if it carries on to the later hops, because routers answer probes slowly and
// sparingly while they forward packets well.
//
// A trace sees only the way out. Trouble on the way back can be placed only with a report from the
// other end (directions.h).
#pragma once

#include "path/rules/locate.h"

namespace whystall {

// These two take all reports at once: the more paths they see, the better they place a fault.
void judge_loss(Reports reports, const PathRules& rules, PathJudgement& judgement);
void judge_latency(Reports reports, const PathRules& rules, PathJudgement& judgement);

// The baseline may be null.
void judge_reach(const PathReport& report, const PathReport* baseline, PathJudgement& judgement);
void judge_first_hop(const PathReport& report, const PathRules& rules, PathJudgement& judgement);
void judge_moves(const PathReport& report, PathJudgement& judgement);
void judge_against_baseline(const PathReport& report, const PathReport& baseline,
                            const PathRules& rules, PathJudgement& judgement);

// The one that the report names, or else its tool's usual one.
Protocol protocol_of(const PathReport& report);

// A hop's latency in seconds: its mean, less the part that a few slow answers may have added.
std::optional<double> settled_latency(const PathHop& hop);

}  // namespace whystall
