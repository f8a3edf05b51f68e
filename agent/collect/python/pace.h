#pragma once

#include <cstdint>

namespace whystall {

// How often stacks are sampled where a thread runs. Its sleeps are sampled alike at either pace.
enum class SamplingPace : std::uint8_t {
  close,
  sparing,  // enough to see a stall begin, at about a third of the cost
};

}  // namespace whystall
