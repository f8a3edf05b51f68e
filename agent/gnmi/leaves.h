// Finds the leaves that rules name, in a path and in the JSON subtree that may hang from it.
#pragma once

#include <functional>
#include <optional>

#include "gnmi/wire.h"

namespace whystall::gnmi {

using LeafUse = std::function<void(std::size_t rule, const Captures&, std::string_view text)>;

void find_leaves(const Profile& profile, std::size_t group, const GnmiPath& path,
                 const Value& value, const LeafUse& use);

// What the path fixes, if it is the pattern or lies above it. A key left out fixes nothing.
std::optional<Captures> match_start(const Pattern& pattern, const GnmiPath& path);

}  // namespace whystall::gnmi
