#pragma once

#include <set>

#include "base/time.h"
#include "frame/ids.h"
#include "stall/model/code.h"
#include "stall/model/reason.h"

namespace whystall {

// Threads that stand at the same stack, for the same kind of thing.
struct StuckThreads {
  std::string_view role;
  std::set<Pid> pids;
  std::set<std::uint32_t> ranks;
  bool is_odd = false;  // the other ranks stand elsewhere
  std::string waits_for;
  CodeStack stack;
};

struct Hang {
  Reason reason = Reason::elsewhere;
  Span span;
  Nanos unix_start = 0;
  bool is_lower_bound = false;       // it began before it was watched
  std::optional<double> usual_step;  // seconds
  bool is_sure = false;
  std::set<Pid> ranks;
  std::vector<StuckThreads> threads;  // the likeliest culprit first
  std::string subject;
  std::string advice;
};

}  // namespace whystall
