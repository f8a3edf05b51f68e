#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "stall/model/overview.h"
#include "stall/model/thread_track.h"

namespace whystall {

// The JSON trace format that Perfetto and chrome://tracing open, a tick at a time.
class PerfettoTrace {
 public:
  static constexpr std::string_view kHead =
      R"({"displayTimeUnit":"ms","traceEvents":[)"
      "\n"
      R"({"ph":"M","name":"process_name","pid":0,"args":{"name":"node"}})";
  static constexpr std::string_view kTail = "\n]}\n";

  std::string events_of(const Moment& moment, const std::vector<ThreadTrack>& tracks);

 private:
  std::string time_of(Nanos time) const;
  std::string node_events(const Moment& moment) const;

  std::optional<Nanos> origin_;
  std::set<std::pair<Pid, Tid>> named_;  // in the last tick
};

}  // namespace whystall
