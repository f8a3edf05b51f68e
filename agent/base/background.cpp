#include "base/background.h"

#include <condition_variable>
#include <utility>

namespace whystall {

struct Background::Control {
  std::mutex mutex;
  std::condition_variable changed;
  bool stopping = false;
  bool has_passed = false;

  void repeat(const std::function<Nanos()>& pass) {
    while (true) {
      const std::chrono::nanoseconds rest(pass());
      std::unique_lock lock(mutex);
      if (!std::exchange(has_passed, true)) changed.notify_all();
      if (changed.wait_for(lock, rest, [&] { return stopping; })) return;
    }
  }
};

void sleep_until(Nanos time, const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any().wait_for(
      lock, stop, std::chrono::nanoseconds(time - monotonic_now()), [] { return false; });
}

Background::Background(std::function<Nanos()> pass)
    : control_(std::make_shared<Control>()),
      thread_([control = control_, pass = std::move(pass)] { control->repeat(pass); }) {}

Background::~Background() {
  if (!control_) return;
  const std::scoped_lock lock(control_->mutex);
  control_->stopping = true;
  control_->changed.notify_all();
}

void Background::await_first_pass(Nanos deadline) const {
  std::unique_lock lock(control_->mutex);
  control_->changed.wait_for(lock, std::chrono::nanoseconds(deadline - monotonic_now()),
                             [&] { return control_->has_passed; });
}

}  // namespace whystall
