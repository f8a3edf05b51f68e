// Reads from jobs, on helper threads that may be left behind.
//
// A process's maps, memory and files can all block for ever on a dead mount. One helper works
// through the queue, and the caller waits only while errands keep ending. If they stop, another
// helper takes over the rest. An errand that was given up on may still end later, so its result is
// a future, and it must own all that it uses.
//
// Users take turns, and each can hold up only a few helpers.
#pragma once

#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "base/shares.h"

namespace whystall {

class Errands {
 public:
  Errands();

  // It does not start before run().
  template <typename Work>
  std::future<std::invoke_result_t<Work>> add(UserId user, Work work) {
    using Task = std::packaged_task<std::invoke_result_t<Work>()>;
    const auto task = std::make_shared<Task>(std::move(work));
    enqueue(user, [task] { (*task)(); });
    return task->get_future();
  }

  // Returns when all have ended, or soon if some do not.
  void run();

 private:
  struct Queue;
  void enqueue(UserId user, std::function<void()> errand);

  std::shared_ptr<Queue> queue_;  // each helper holds it too
};

// Empty while the errand goes on, or if there is none.
template <typename T>
std::optional<T> take_if_ended(std::future<T>& errand) {
  if (!errand.valid() || errand.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return std::nullopt;
  return errand.get();
}

}  // namespace whystall
