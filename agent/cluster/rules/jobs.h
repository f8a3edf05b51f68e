#pragma once

#include "cluster/rules/context.h"

namespace whystall {

// Joins the ID of a job that only one node knows to that node's name.
inline constexpr std::string_view kOnNode = " on ";

// The share of its time that a job has waited for input on a node, over the window and lately.
double node_stall_ratio(const JobPart& part);
double recent_stall_ratio(const JobPart& part);

// Over the whole window or lately, since a long window would hide a stall that has just begun.
bool is_stalled(const JobPart& part, double threshold);
bool is_still_stalled(const JobPart& part, double threshold);

// The key with the greatest value; empty if there is none.
std::string greatest_of(const std::map<std::string, double>& seconds);

// By falling loss.
std::vector<ClusterJob> rank_jobs(const ClusterContext& context);

}  // namespace whystall
