#pragma once

#include "base/descriptor.h"
#include "base/result.h"
#include "collect/python/pace.h"
#include "frame/ids.h"

namespace whystall {

// Runs a BPF program in one thread, each time that thread has used another period of CPU time.
// Other threads, and idle CPUs, get no interrupts from it.
class CpuClock {
 public:
  // It blocks for as long as the thread's process is stuck in an exec.
  static Result<CpuClock> start(Tid tid, const Descriptor& program);

  // Sets the period for about 100 samples a second, or 35 when sparing, if the thread stays as
  // busy as it has been since the last call.
  void adjust(SamplingPace pace);

 private:
  explicit CpuClock(Descriptor event);

  Descriptor event_;
  Nanos period_;
  Nanos ran_ = 0;
  Nanos adjusted_at_;
};

}  // namespace whystall
