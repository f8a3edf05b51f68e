// The members of a mesh, and which of them each one probes.
//
// The members stand on a ring, in the order of a hash of their names, and each probes its nearest
// neighbours on both sides. Every node works that out alone from the same list.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace whystall {

// These bound the memory that a mistake such as gpu[1-999999999] can take.
inline constexpr std::size_t kMostMembers = 65536;
inline constexpr std::size_t kLargestMemberFile = 8 << 20;

// From a Prometheus file-SD file, in JSON or YAML, or from Slurm host lists such as gpu[001-128].
// They come in the order of a ring that is the same on every node, without ports or repeats.
Result<std::vector<std::string>> parse_member_list(std::string_view text, const std::string& name);

// The `count` members nearest to `self`, half on each side. If A has B, then B has A, and a new
// member changes only a few pairs.
std::vector<std::string> ring_neighbours(const std::vector<std::string>& ring, std::size_t self,
                                         std::size_t count);

}  // namespace whystall
