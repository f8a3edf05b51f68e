// A report may start at a later hop, and a paste may leave rows out. What lies in such a gap is
// not known, so the hops on its two sides are no link.
#pragma once

#include "path/model/path.h"

namespace whystall {

inline bool has_gap_before(const Path& path, std::size_t hop) {
  return path.hops[hop].ttl != (hop == 0 ? 0 : path.hops[hop - 1].ttl) + 1;
}

}  // namespace whystall
