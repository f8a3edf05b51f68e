// Work off the main loop, on drivers, disks and name services that may be slow or never answer.
//
// A thread that hangs in the kernel can be neither cancelled nor joined, so nobody ever waits for
// these threads to end. The work must therefore own all that it uses: capture by value, and share
// state through `Shared` or a shared_ptr. `Detached` does the work once, `Background` repeats it,
// and `Polled` keeps the latest result of a repeated read.
#pragma once

#include <algorithm>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "base/time.h"

namespace whystall {

// Runs `work` once on a thread of its own. Destroying this object neither stops nor awaits it.
template <typename T = void>
class Detached {
 public:
  Detached() = default;  // has no work, and so is not running

  template <std::invocable Work>
  explicit Detached(Work work) {
    std::promise<T> promise;
    result_ = promise.get_future();
    std::thread([](Work owned, std::promise<T> done) { run(owned, done); }, std::move(work),
                std::move(promise))
        .detach();
  }

  // Waits until the work has ended, but not beyond `deadline`. Returns whether it has ended.
  bool await(Nanos deadline) const {
    const std::chrono::nanoseconds left(deadline - monotonic_now());
    return !result_.valid() || result_.wait_for(left) == std::future_status::ready;
  }

  bool is_running() const { return !await(0); }

  // What the work returned or threw. Call it once, after the work has ended.
  T take() { return result_.get(); }

 private:
  template <typename Work>
  static void run(Work& work, std::promise<T>& done) {
    if constexpr (std::is_void_v<T>) {
      work();  // nobody takes this result, so an exception must end the program to be noticed
      done.set_value();
    } else {
      try {
        done.set_value(work());
      } catch (...) {
        done.set_exception(std::current_exception());
      }
    }
  }

  std::future<T> result_;
};

template <std::invocable Work>
Detached(Work) -> Detached<std::invoke_result_t<Work>>;

// Repeats a pass on a thread of its own, until this object is destroyed.
class Background {
 public:
  // The pass returns how long to rest before the next.
  explicit Background(std::function<Nanos()> pass);
  Background(Background&&) = default;
  Background& operator=(Background&&) = delete;
  ~Background();

  void await_first_pass(Nanos deadline) const;

 private:
  struct Control;
  std::shared_ptr<Control> control_;
  Detached<> thread_;
};

// How long to rest after a pass that took `took`, so that passes start every `period`.
constexpr Nanos rest_after(Nanos took, Nanos period) {
  // The job may use the same driver, so a slow source is left alone for four fifths of the time.
  constexpr Nanos kRestPerWork = 4;
  // One long hang must not be followed by a still longer gap in the readings.
  constexpr Nanos kLongestExtraRest = 5 * kSecond;
  return std::max(period - took, std::min(kRestPerWork * took, kLongestExtraRest));
}

// Returns early if it is asked to stop.
void sleep_until(Nanos time, const std::stop_token& stop);

// A value that two threads use. Copies refer to the same one.
template <typename T>
class Shared {
 public:
  template <typename Use>
  auto with(Use use) const {
    const std::scoped_lock lock(state_->mutex);
    return use(state_->value);
  }

 private:
  struct State {
    std::mutex mutex;
    T value{};
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// How long a reading stays good after the next one is due: two ticks, so that one slow read leaves
// no gap, and a hung one soon shows as missing data.
inline constexpr Nanos kOverdue = 2 * kSecond;

// The latest result of a read that is repeated in the background. It is absent while reads hang.
template <typename T>
class Polled {
 public:
  template <typename Read>
  Polled(Nanos period, Read read)
      : thread_([period, read = std::make_shared<Read>(std::move(read)), latest = latest_] {
          const Nanos start = monotonic_now();
          std::optional<T> value = (*read)();
          const Nanos end = monotonic_now();
          const Nanos rest = rest_after(end - start, period);
          latest.with([&](Reading& reading) { reading = {std::move(value), end + rest}; });
          return rest;
        }) {}

  void await_first_pass(Nanos deadline) const { thread_.await_first_pass(deadline); }

  std::optional<T> latest(Nanos now) const {
    return latest_.with([&](const Reading& reading) {
      return now < reading.next_due + kOverdue ? reading.value : std::nullopt;
    });
  }

 private:
  struct Reading {
    std::optional<T> value;
    Nanos next_due = 0;
  };

  Shared<Reading> latest_;
  Background thread_;
};

}  // namespace whystall
