#pragma once

#include <atomic>
#include <thread>

#include <map>
#include <vector>
#include "base/background.h"
#include "path/mesh/echo.h"
#include "path/probe/sockets.h"

namespace whystall {

// Answers the probes of the neighbours that it is told of, and of nobody else, on a thread of its
// own.
class EchoResponder {
 public:
  // On the source address and the target port of the settings.
  static Result<std::unique_ptr<EchoResponder>> start(const TraceSettings& settings);

  void allow_only(const std::vector<IpAddress>& neighbours);

  // These two return the counts since their last call.
  std::uint64_t take_answered() { return answered_.exchange(0); }
  std::uint64_t take_ignored() { return ignored_.exchange(0); }

 private:
  struct Caller {
    EchoMemory memory;
    Nanos second = 0;
    int answers_in_second = 0;
  };

  explicit EchoResponder(Descriptor socket);

  void serve(const std::stop_token& stop);
  bool admit(const IpAddress& sender, Echo& echo);

  Descriptor socket_;
  Shared<std::map<std::string, Caller>> callers_;
  std::atomic<std::uint64_t> answered_ = 0;
  std::atomic<std::uint64_t> ignored_ = 0;
  std::jthread thread_;  // last, so that it ends first
};

}  // namespace whystall
