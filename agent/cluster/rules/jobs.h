#pragma once

#include "cluster/rules/context.h"

namespace whystall {

// A straggler waits this many times as long as the median. Ranks that share one slow source also
// differ, and must not be singled out for that.
inline constexpr double kStragglerFactor = 3;

// How long the job was watched on a node, and how much of that it lost there in any way.
double seconds_of_rank(const JobOnNode& part);
double lost_seconds(const JobOnNode& part);

// The share of its time that a job has waited for input on a node, over the window and lately.
double node_stall_ratio(const JobOnNode& part);
double recent_stall_ratio(const JobOnNode& part);
// The latter for its worst rank alone.
double recent_rank_ratio(const JobOnNode& part);

// Over the whole window or lately, since a long window would hide a stall that has just begun.
bool is_stalled(const JobOnNode& part, double threshold);
bool is_still_stalled(const JobOnNode& part, double threshold);

// The key with the greatest value; empty if there is none.
std::string greatest_of(const std::map<std::string, double>& seconds);

// By falling loss.
std::vector<ClusterJob> rank_jobs(const ClusterContext& context);

// A hang in a collective counts as time for other ranks, which is otherwise no loss.
void note_deadlocks(JobOnNodes& parts);

}  // namespace whystall
