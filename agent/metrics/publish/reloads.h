#pragma once

#include "base/limited_read.h"
#include "metrics/publish/publisher.h"

namespace whystall {

// Answers SIGHUP. The files are read and checked on another thread, into a `Plan` that holds all
// that was read, so that taking it over touches none of them again.
template <typename Plan>
class Reloads {
 public:
  using TakeOver = std::function<Result<>(Plan&&)>;

  Reloads(Publisher& publisher, typename LimitedRead<Plan>::Read read, TakeOver take_over)
      : publisher_(publisher), read_(std::move(read)), take_over_(std::move(take_over)) {}

  // Never waits. A signal that comes during a reload is answered after it.
  void tend() {
    if (auto plan = reading_.take())
      publisher_.tell_of_reload(std::move(*plan).and_then(take_over_));
    if (!reading_.is_begun() && publisher_.take_hangup())
      reading_.begin("the file of settings", read_);
  }

 private:
  Publisher& publisher_;
  typename LimitedRead<Plan>::Read read_;
  TakeOver take_over_;
  LimitedRead<Plan> reading_;
};

}  // namespace whystall
