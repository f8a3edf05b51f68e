#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "http/response.h"
#include "metrics/series.h"

namespace whystall {

// What the agent serves. Requests are answered from the last tick and never wait for the machine.
class Routes {
 public:
  Routes();

  void update(Nanos now, const std::function<void(SeriesStore&)>& change);
  // Like update(), but it does not count as a sign that sampling goes on.
  void use(Nanos now, const std::function<void(SeriesStore&)>& user);
  Response respond(std::string_view path, Nanos now);
  void count(Refusal refusal);

 private:
  void fill_own_series(Nanos now);

  std::mutex mutex_;
  SeriesStore store_;
  std::optional<Nanos> updated_;
  Response page_{0, {}};
  Nanos page_expires_ = 0;
};

}  // namespace whystall
