#pragma once

#include "base/time.h"

namespace whystall {

// Limits how much of the time something may take. Each use puts off the next by a rest, and time
// without use counts towards later rests, up to `saved`, so that a short burst is not held up.
class Allowance {
 public:
  explicit constexpr Allowance(Nanos saved) : saved_(saved) {}

  void spend(Nanos rest, Nanos now) { next_use_ = std::max(next_use_, now - saved_) + rest; }
  Nanos next_use() const { return next_use_; }
  // Whether it is as good as new.
  bool is_full(Nanos now) const { return next_use_ <= now - saved_; }

 private:
  Nanos saved_;
  Nanos next_use_ = -kAllTime.end;
};

}  // namespace whystall
