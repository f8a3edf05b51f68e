// A digest is what the analysis made of a stretch of time, added up. It is some fifty times smaller
// than the frames, and gives the same report but for the order of things within it.
//
// The history keeps each job's part of a digest in a block of its own, which has no `seconds`. Such
// blocks come before the node's part. In a recording, the parts are one block.
#pragma once

#include <optional>

#include "stall/period.h"
#include "store/block.h"

namespace whystall {

// Leaves out what a report can do without, and what would grow with the length of the stretch.
Block pack_digest(Period period);
Result<Period> unpack_digest(const Block& block);

class DigestJoiner {
 public:
  // Empty while the node's part is still to come.
  Result<std::optional<Period>> add(const Block& block);

 private:
  std::map<std::string, JobPeriod> jobs_;
};

}  // namespace whystall
