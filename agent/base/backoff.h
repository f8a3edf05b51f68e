#pragma once

#include <algorithm>
#include <random>

#include "base/time.h"

namespace whystall {

// Waits that double from a second. Each is cut by up to half at random, so that those who failed
// together do not try again together.
class Backoff {
 public:
  explicit Backoff(Nanos longest) : longest_(longest) {}

  void start_afresh() { ceiling_ = 0; }

  // `lasted` is how long the attempt worked before it failed. Only one that was steady starts the
  // waits afresh, so that a server that accepts and then drops us is not hammered.
  Nanos next_wait(Nanos lasted = 0) {
    if (lasted >= kSteady) start_afresh();
    ceiling_ = std::clamp(2 * ceiling_, kSecond, longest_);
    return std::uniform_int_distribution<Nanos>(ceiling_ / 2, ceiling_)(random_);
  }

 private:
  static constexpr Nanos kSteady = 30 * kSecond;

  Nanos longest_;
  Nanos ceiling_ = 0;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace whystall
