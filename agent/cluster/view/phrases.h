// The words that the text and the page share.
#pragma once

#include "cluster/model/report.h"
#include "stall/view/phrases.h"

namespace whystall {

JobState state_of(const ClusterReport& report);
JobState state_of(const ClusterFinding& finding);
std::string scope_phrase(const ClusterReport& report);
std::vector<std::string> missing_phrases(const ClusterReport& report);

inline constexpr std::array<std::string_view, 7> kJobColumns{
    "JOB", "NODES", "RANKS", "GPU TIME LOST", "STALL", "SLOWEST", "TIME"};
std::array<std::string, kJobColumns.size()> job_cells(const ClusterJob& job);

}  // namespace whystall
