// Turns frames into blocks and back. A frame has two parts. Its state, the threads and counters, is
// stored as the difference from the frame before. Its news, such as slices, is stored whole.
//
// A key frame needs no earlier one, so reading can begin there and older blocks can be dropped.
// Every other frame can only be read after all those since the last key frame.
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
