#pragma once

#include <initializer_list>

#include "base/descriptor.h"
#include "base/result.h"

namespace whystall {

// Blocks it in this thread, and in those that it starts. A call that would raise it, such as a
// write to a closed pipe, then fails with an error instead.
void block_signal(int number);

// Signals that are read from a descriptor. Make it before any thread is started, so that every
// thread has them blocked.
class Signals {
 public:
  static Result<Signals> hear(std::initializer_list<int> numbers);

  int descriptor() const { return descriptor_.get(); }
  // Whether one has come since the last call.
  bool take() const;

 private:
  Descriptor descriptor_;
};

}  // namespace whystall
