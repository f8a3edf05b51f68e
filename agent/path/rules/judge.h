// Applies all the rules, alike to a live trace and to files.
#pragma once

#include "path/model/path.h"

namespace whystall {

// The baseline, of several, that has the report's target; null if none has.
const PathReport* baseline_for(const PathReport& report, const std::vector<PathReport>& baselines);

PathJudgement judge_path(const PathReport& report, const PathRules& rules,
                         const std::vector<PathReport>& baselines = {});

// Judges each report by itself, and then all of them together. Notes that a report has are kept.
Explanation explain_paths(std::vector<PathReport> reports, const PathRules& rules,
                          const std::vector<PathReport>& baselines = {});

}  // namespace whystall
