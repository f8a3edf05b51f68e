// Whether a path leaves its own network. The limits on latency suit a data centre, and across the
// internet every healthy path exceeds them.
#pragma once

#include "path/model/path.h"

namespace whystall {

// Whether the latency at this hop is to be judged as that of a path across the internet.
bool is_on_the_internet(const PathReport& report, const Path& path, std::size_t hop);

// Whether the report starts at the first hop, and all that answer before this one are private.
bool follows_private_hops(const Path& path, std::size_t hop);

}  // namespace whystall
