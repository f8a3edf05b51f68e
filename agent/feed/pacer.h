#pragma once

#include "base/signals.h"
#include "base/time.h"

namespace whystall {

class Sampler;

// The time between frames. Reading the kernel's maps costs the same for each, so this trades the
// agent's CPU against how soon a stall shows.
inline constexpr Nanos kTick = kSecond;

// Waits between ticks, and hears SIGINT and SIGTERM. Make it before any thread is started.
class Pacer {
 public:
  enum class Wake { due, input, stop };

  static Result<Pacer> create();

  // Stop also when this becomes readable.
  void also_stop_on(int descriptor) { other_stop_ = descriptor; }
  // End a wait early when this becomes readable.
  void also_wake_on(int descriptor) { input_ = descriptor; }

  // Waits, and meanwhile drains the sampler's buffer so that it does not overflow.
  Wake wait_until(Nanos deadline, Sampler& sampler) const;
  // Also returns early when `descriptor` is readable.
  Wake wait_until(Nanos deadline, int descriptor = -1) const;

  // Whether a signal has come. Any thread may ask.
  bool is_stopped() const;

  // Waits for the descriptor of also_stop_on(). Returns false if a signal came first, or had come
  // already.
  bool wait_for_other_stop() const;

 private:
  Signals signals_;
  int other_stop_ = -1;
  int input_ = -1;
};

}  // namespace whystall
