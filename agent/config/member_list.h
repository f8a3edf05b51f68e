// The nodes of a mesh, and which of them each one probes.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace whystall {

inline constexpr std::size_t kMostMembers = 65536;
inline constexpr std::size_t kLargestMemberFile = 8 << 20;

// From a Prometheus file-SD file, in JSON or YAML, or from Slurm host lists such as gpu[001-128].
// They come in the order of a ring that is the same on every node, without ports and twins.
Result<std::vector<std::string>> parse_member_list(std::string_view text, const std::string& name);

// The nearest on both sides. If A has B, then B has A, and a new node changes only a few.
std::vector<std::string> ring_neighbours(const std::vector<std::string>& ring, std::size_t self,
                                         std::size_t count);

}  // namespace whystall
