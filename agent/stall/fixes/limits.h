// A higher CPU quota or memory limit: what the job's owner asks its scheduler for, and the command
// with which root can raise it while the job runs.
//
// Limits nest. A pod has the sum of its containers' limits, and a Slurm job its steps'. So the
// command raises each one that is in the way, the outermost first, as cgroup v1 demands.
#pragma once

#include "stall/verdict/evidence.h"

namespace whystall {

inline constexpr double kBytesInMebibyte = 1 << 20;

// The cgroup that was blamed, or else the container if that was its pod.
std::string quota_to_raise(const RankContext& context, const std::string& blamed);
std::string memory_limit_to_raise(const RankContext& context, const std::string& blamed);

// The most bytes that the cgroup could be given.
double room_for_memory(const RankContext& context, const std::string& cgroup);

Fix quota_fix(const RankContext& context, const std::string& cgroup, double cores);
Fix memory_fix(const RankContext& context, const std::string& cgroup, std::uint64_t mebibytes);

}  // namespace whystall
