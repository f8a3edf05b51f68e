#pragma once

#include "base/descriptor.h"
#include "base/result.h"
#include "base/time.h"
#include "collect/sampler.h"

namespace whystall {

inline constexpr Nanos kTick = kSecond;

// Waits between ticks, and hears SIGINT and SIGTERM. Make it before any thread is started, so that
// every thread has those signals blocked.
class Pacer {
 public:
  static Result<Pacer> create();

  // Stop also when this becomes readable.
  void also_stop_on(int descriptor) { other_stop_ = descriptor; }

  // Returns false if it is time to stop. Meanwhile it keeps the sampler's buffer from overflowing.
  bool wait_until(Nanos deadline, Sampler& sampler) const;

  // Whether a signal has come. Any thread may ask.
  bool is_stopped() const;

  // Returns false if a signal came first, or had come already.
  bool wait_for_other_stop() const;

 private:
  Descriptor signals_;
  int other_stop_ = -1;
};

}  // namespace whystall
