#pragma once

#include "stall/filter/job_filter.h"
#include "store/digests.h"
#include "store/frames.h"

namespace whystall {

// Turns the blocks of the history, or of a recording, into those of what a filter lets through.
class Refilter {
 public:
  explicit Refilter(JobFilter filter) : filter_(std::move(filter)) {}

  // Empty while a digest's parts are still coming. Other kinds than frames and digests stay as they
  // are.
  Result<std::optional<Block>> pass(const Block& block);

 private:
  JobFilter filter_;
  DigestJoiner joiner_;
  FrameUnpacker unpacker_;
  FramePacker packer_;
};

}  // namespace whystall
