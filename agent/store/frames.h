// Frames to blocks and back. Each is stored as its difference from the one before, and every so
// often whole, so that reading can begin there and older blocks can be dropped.
#pragma once

#include "frame/frame.h"
#include "store/block.h"

namespace whystall {

class FramePacker {
 public:
  // After a frame that is too large, the next one is stored whole.
  Result<Block> pack(const Frame& frame);
  void start_afresh() { until_key_ = 0; }

 private:
  Frame known_;  // the last frame's state, with its processes, and all mounts so far
  std::size_t until_key_ = 0;
};

class FrameUnpacker {
 public:
  Result<Frame> unpack(const Block& block);

 private:
  Frame state_;
  std::size_t room_for_state_ = 0;
};

}  // namespace whystall
