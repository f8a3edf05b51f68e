#include "collect/python/errands.h"

#include <deque>

#include "base/background.h"

namespace whystall {
namespace {

constexpr Nanos kErrandPatience = 40 * kMillisecond;
constexpr Nanos kLongestRun = 160 * kMillisecond;
// A process has one errand at a time, so it takes this many stuck ones to hold up the others.
constexpr long kMostHelpers = 128;
constexpr std::size_t kMostHelpersOfOneUser = 32;

}  // namespace

struct Errands::Queue {
  struct OfUser {
    std::deque<std::function<void()>> waiting;
    std::size_t running = 0;
    std::uint64_t last_turn = 0;

    std::size_t ready() const { return running < kMostHelpersOfOneUser ? waiting.size() : 0; }
  };

  std::mutex mutex;
  std::map<UserId, OfUser> users;
  std::uint64_t turns = 0;

  std::size_t size() {
    const std::scoped_lock lock(mutex);
    std::erase_if(users, [](const auto& entry) {
      return entry.second.waiting.empty() && entry.second.running == 0;
    });
    std::size_t ready = 0;
    for (const auto& [user, own] : users) ready += own.ready();
    return ready;
  }

  // Returns false if none was ready.
  bool run_next() {
    std::unique_lock lock(mutex);
    OfUser* next = nullptr;
    for (auto& [user, own] : users) {
      if (own.ready() > 0 && (!next || own.last_turn < next->last_turn)) next = &own;
    }
    if (!next) return false;
    const auto errand = std::move(next->waiting.front());
    next->waiting.pop_front();
    next->last_turn = ++turns;
    ++next->running;
    lock.unlock();
    errand();
    lock.lock();
    --next->running;
    return true;
  }
};

Errands::Errands() : queue_(std::make_shared<Queue>()) {}

void Errands::enqueue(UserId user, std::function<void()> errand) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->users[user].waiting.push_back(std::move(errand));
}

void Errands::run() {
  const Nanos deadline = monotonic_now() + kLongestRun;
  while (queue_->size() != 0 && queue_.use_count() <= kMostHelpers && monotonic_now() < deadline) {
    std::size_t left = queue_->size();
    const Detached helper([queue = queue_] {
      while (queue->run_next()) {
      }
    });
    while (!helper.await(std::min(monotonic_now() + kErrandPatience, deadline))) {
      const std::size_t left_before = std::exchange(left, queue_->size());
      if (left == left_before || monotonic_now() >= deadline) break;
    }
  }
}

}  // namespace whystall
