#pragma once

#include <set>

#include "base/time.h"
#include "frame/ids.h"
#include "stall/model/code.h"
#include "stall/model/reason.h"

namespace whystall {

// What a worker with nothing to do waits for.
inline constexpr std::string_view kAwaitsWork = "work, and is idle";

// Threads that stand at the same stack, for the same kind of thing.
struct StuckThreads {
  std::string role;
  std::set<Pid> pids;
  std::set<std::uint32_t> ranks;
  bool is_odd = false;  // the other ranks stand elsewhere
  std::string waits_for;
  CodeStack stack;
};
FIELDS(StuckThreads, 6, Stored<&T::role>, Stored<&T::pids>, Stored<&T::ranks>, Stored<&T::is_odd>,
       Stored<&T::waits_for>, Stored<&T::stack>)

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
  std::optional<std::set<std::string>> others;  // the words in `threads` for other users' processes
};
FIELDS(Hang, 10, Stored<&T::reason>, Stored<&T::span>, Stored<&T::unix_start>,
       Stored<&T::is_lower_bound>, Stored<&T::usual_step>, Stored<&T::is_sure>, Stored<&T::ranks>,
       Stored<&T::threads>, Stored<&T::subject>, Stored<&T::advice>, Stored<&T::others>)

}  // namespace whystall
