// Finds the leaves that rules name, in a gNMI path and in the JSON subtree that may be its value.
#pragma once

#include <functional>
#include <optional>

#include "gnmi/wire.h"

namespace whystall::gnmi {

using LeafUse = std::function<void(std::size_t rule, const Captures&, std::string_view text)>;

void find_leaves(const Profile& profile, std::size_t group, const GnmiPath& path,
                 const Value& value, const LeafUse& use);

// If the gNMI path matches the whole pattern or its first steps, returns the placeholders' values.
// Those that it does not reach, or whose key it leaves out, are empty.
std::optional<Captures> match_start(const Pattern& pattern, const GnmiPath& path);

}  // namespace whystall::gnmi
