#pragma once

#include <mutex>
#include <thread>

#include "config/tracing.h"
#include "path/model/path_update.h"

namespace whystall {

class PathSurvey;

// Traces one of the agent's targets without end, on a thread of its own.
class PathWatch {
 public:
  PathWatch(Tracing tracing, const std::string& target);

  // Returns what has been counted since the last call.
  PathUpdate take();

  // Does not wait, so that several watches can wind down at once.
  void request_stop() { thread_.request_stop(); }

 private:
  void run(const std::stop_token& stop);
  Result<> watch(const std::stop_token& stop);
  void publish(const PathSurvey& survey, Nanos since);

  Tracing tracing_;
  Nanos last_move_ = 0;
  std::mutex mutex_;
  PathUpdate update_;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
