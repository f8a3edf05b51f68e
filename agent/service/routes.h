#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "export/series.h"
#include "http/server.h"

namespace whystall {

// What the agent serves. Requests are answered from the last tick and never wait for the machine.
class Routes {
 public:
  Routes();

  void update(Nanos now, const std::function<void(SeriesStore&)>& change);
  Response respond(std::string_view path, Nanos now);

 private:
  std::mutex mutex_;
  SeriesStore store_;
  std::optional<Nanos> updated_;
};

}  // namespace whystall
