#include "base/rota.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

namespace whystall {
namespace {

// How long a pass may hold up the next one.
constexpr Nanos kPatience = 2 * kMillisecond;
// Passes that are always slow reuse their threads.
constexpr std::chrono::seconds kSpareLasts(5);

}  // namespace

struct Rota::Control : std::enable_shared_from_this<Control> {
  using Lock = std::unique_lock<std::mutex>;

  std::mutex mutex;
  std::condition_variable changed;
  std::condition_variable relief_wanted;
  std::multimap<Nanos, Pass> waiting;
  bool stopping = false;
  bool has_relief = false;
  int spares = 0;           // threads that have no role yet
  std::uint64_t shift = 0;  // rises whenever a thread takes over
  Nanos last_start = 0;

  void call_relief() {
    if (has_relief) return;
    if (spares > 0) return relief_wanted.notify_one();
    try {
      std::thread([self = shared_from_this()] { self->serve(); }).detach();
      ++spares;
    } catch (const std::system_error&) {
      // At the limit on threads, the one at work goes on alone, and tries again at its next pass.
      if (shift == 0) throw;
    }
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
    call_relief();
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

  // A thread is spare, then stands by as the relief, and then works until it is relieved itself.
  void serve() {
    Lock lock(mutex);
    while (relief_wanted.wait_for(lock, kSpareLasts, [&] { return stopping || !has_relief; })) {
      --spares;
      has_relief = true;
      if (!await_due(lock, kPatience)) break;
      has_relief = false;
      const std::uint64_t own_shift = ++shift;
      while (shift == own_shift && await_due(lock, 0) && shift == own_shift)
        run_next(lock, own_shift);
      ++spares;
    }
    --spares;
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
  control_->relief_wanted.notify_all();
  control_->changed.notify_all();
}

void Rota::add(Pass pass) {
  const std::scoped_lock lock(control_->mutex);
  control_->waiting.emplace(monotonic_now(), std::move(pass));
  control_->call_relief();
  control_->changed.notify_all();
}

}  // namespace whystall
