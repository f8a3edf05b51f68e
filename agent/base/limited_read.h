// Reading settings again in a running program, which must not wait for a disk or a name service.
#pragma once

#include <string>
#include <vector>

#include "base/background.h"
#include "base/result.h"

namespace whystall {

inline constexpr Nanos kLongestReadStep = 2 * kSecond;

// What a read is waiting for. Copies refer to the same one.
class ReadStep {
 public:
  void begin(std::string what) const {
    step_.with([&](Step& step) { step = {std::move(what), monotonic_now()}; });
  }

  Result<> check_in_time() const {
    return step_.with([](const Step& step) -> Result<> {
      if (monotonic_now() - step.began <= kLongestReadStep) return {};
      return fail(ErrorKind::failed, step.what + " does not answer",
                  "check the disk or server behind it");
    });
  }

 private:
  struct Step {
    std::string what;
    Nanos began = 0;
  };
  Shared<Step> step_;
};

// Runs one read at a time on another thread, and gives it up if a step of it takes too long.
template <typename T>
class LimitedRead {
 public:
  // It may outlive this object, so it must own what it uses.
  using Read = std::function<Result<T>(const ReadStep&)>;

  // Whether take() has an outcome to come.
  bool is_begun() const { return step_.has_value(); }

  // `what` names the first step.
  void begin(std::string what, Read read) {
    step_.emplace().begin(std::move(what));
    std::erase_if(given_up_, [](const auto& old) { return !old.is_running(); });
    if (given_up_.size() < kMostGivenUp)
      running_.emplace([read = std::move(read), step = *step_] { return read(step); });
  }

  // The outcome, once there is one. It waits for that until `deadline` at most.
  std::optional<Result<T>> take(Nanos deadline = 0) {
    if (!is_begun()) return std::nullopt;
    std::optional<Result<T>> outcome;
    if (!running_) {
      outcome = fail(ErrorKind::failed, "too many earlier reads still hang",
                     "check the disks and servers behind the files, or restart");
    } else if (running_->await(deadline)) {
      outcome = running_->take();
    } else if (const Result<> in_time = step_->check_in_time(); !in_time) {
      outcome = Failure(in_time.error());
      given_up_.push_back(std::move(*running_));
    } else {
      return std::nullopt;
    }
    running_.reset();
    step_.reset();
    return outcome;
  }

 private:
  // Each holds a thread for as long as it hangs.
  static constexpr std::size_t kMostGivenUp = 8;

  std::optional<ReadStep> step_;
  std::optional<Detached<Result<T>>> running_;
  std::vector<Detached<Result<T>>> given_up_;
};

}  // namespace whystall
