#include "collect/python/errands.h"

#include <deque>

#include "base/background.h"

namespace whystall {
namespace {

constexpr Nanos kErrandPatience = 40 * kMillisecond;
constexpr Nanos kLongestRun = 160 * kMillisecond;
// A process has one errand at a time, so it takes this many stuck ones to hold up the others.
constexpr long kMostHelpers = 128;

}  // namespace

struct Errands::Queue {
  std::mutex mutex;
  std::deque<std::function<void()>> waiting;

  std::size_t size() {
    const std::scoped_lock lock(mutex);
    return waiting.size();
  }

  std::function<void()> take() {
    const std::scoped_lock lock(mutex);
    if (waiting.empty()) return {};
    auto next = std::move(waiting.front());
    waiting.pop_front();
    return next;
  }
};

Errands::Errands() : queue_(std::make_shared<Queue>()) {}

void Errands::enqueue(std::function<void()> errand) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->waiting.push_back(std::move(errand));
}

void Errands::run() {
  const Nanos deadline = monotonic_now() + kLongestRun;
  while (queue_->size() != 0 && queue_.use_count() <= kMostHelpers && monotonic_now() < deadline) {
    std::size_t left = queue_->size();
    const Detached helper([queue = queue_] {
      while (const auto errand = queue->take()) errand();
    });
    while (!helper.await(std::min(monotonic_now() + kErrandPatience, deadline))) {
      const std::size_t left_before = std::exchange(left, queue_->size());
      if (left == left_before || monotonic_now() >= deadline) break;
    }
  }
}

}  // namespace whystall
