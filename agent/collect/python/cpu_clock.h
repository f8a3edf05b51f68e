#pragma once

#include "base/descriptor.h"
#include "base/result.h"
#include "collect/python/pace.h"
#include "frame/ids.h"

namespace whystall {

// For about 100 samples a second, or 35 when sparing, of a thread that runs for this share of the
// time. One that sleeps often gets fewer.
Nanos clock_period(SamplingPace pace, double busy, double sleeps_per_second);

// Runs a BPF program in one thread, each time that thread has used another period of CPU time.
// Other threads, and idle CPUs, get no interrupts from it.
class CpuClock {
 public:
  // It blocks for as long as the thread's process is stuck in an exec.
  static Result<CpuClock> start(Tid tid, const Descriptor& program);

  void count_sleeps(std::uint64_t sleeps) { sleeps_ += sleeps; }
  // Sets the period by what the thread has done since the last call.
  void adjust(SamplingPace pace);

 private:
  explicit CpuClock(Descriptor event);

  Descriptor event_;
  Nanos period_;
  Nanos ran_ = 0;
  std::uint64_t sleeps_ = 0;
  double sleeps_per_second_ = 0;
  Nanos adjusted_at_;
};

}  // namespace whystall
