// The words that the text and the page share.
#pragma once

#include "cluster/model/report.h"
#include "stall/view/phrases.h"

namespace whystall {

JobState state_of(const ClusterReport& report);
JobState state_of(const ClusterFinding& finding);
JobState state_of(const JobStory& story);
std::string scope_phrase(const ClusterReport& report);
std::vector<std::string> missing_phrases(const ClusterReport& report);
std::string window_phrase(const ClusterReport& report, Nanos window);
// "input 58%, compute 42%"
std::string shares_phrase(const std::map<std::string, double>& shares);
// "client throttling (cpu_bound)"
std::string reason_phrase(const std::string& reason);
std::string gpu_time_phrase(const ClusterJob& job);

}  // namespace whystall
