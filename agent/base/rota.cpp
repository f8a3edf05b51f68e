#include "base/rota.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace whystall {
namespace {

// How long a pass may hold up the next one.
constexpr Nanos kPatience = 5 * kMillisecond;

}  // namespace

struct Rota::Control : std::enable_shared_from_this<Control> {
  using Lock = std::unique_lock<std::mutex>;

  std::mutex mutex;
  std::condition_variable changed;
  std::multimap<Nanos, Pass> waiting;
  bool has_started = false;
  bool stopping = false;
  std::uint64_t shift = 0;  // rises whenever a thread takes over
  Nanos last_start = 0;

  void start_relief() {
    std::thread([self = shared_from_this()] { self->serve(); }).detach();
  }

  // Waits until a pass has been due for `grace`, in which no other has started. False on stopping.
  bool await_due(Lock& lock, Nanos grace) {
    while (!stopping) {
      if (waiting.empty()) {
        changed.wait(lock);
        continue;
      }
      const Nanos left = std::max(waiting.begin()->first, last_start) + grace - monotonic_now();
      if (left <= 0) return true;
      changed.wait_for(lock, std::chrono::nanoseconds(left));
    }
    return false;
  }

  void run_next(Lock& lock, std::uint64_t own_shift) {
    auto entry = waiting.extract(waiting.begin());
    last_start = monotonic_now();
    lock.unlock();
    const std::optional<Nanos> due = entry.mapped()();
    if (!due) entry = {};
    lock.lock();
    if (!due) return;
    entry.key() = *due;
    waiting.insert(std::move(entry));
    if (shift != own_shift) changed.notify_all();
  }

  // A thread stands by, works from when it takes over, and ends once it has been relieved.
  void serve() {
    Lock lock(mutex);
    if (await_due(lock, kPatience)) {
      const std::uint64_t own_shift = ++shift;
      start_relief();
      while (shift == own_shift && await_due(lock, 0) && shift == own_shift)
        run_next(lock, own_shift);
    }
    if (!stopping) return;
    // Closing what the passes own may hang too, so it is not left to the Rota's owner.
    const auto ended = std::exchange(waiting, {});
    lock.unlock();
  }
};

Rota::Rota() : control_(std::make_shared<Control>()) {}

Rota::~Rota() {
  const std::scoped_lock lock(control_->mutex);
  control_->stopping = true;
  control_->changed.notify_all();
}

void Rota::add(Pass pass) {
  const std::scoped_lock lock(control_->mutex);
  control_->waiting.emplace(monotonic_now(), std::move(pass));
  if (!std::exchange(control_->has_started, true)) control_->start_relief();
  control_->changed.notify_all();
}

}  // namespace whystall
