#pragma once

#include "stall/verdict/verdict.h"

namespace whystall {

// Says whose fixes to plan for the metrics. That takes far longer than a verdict, so it is done for
// one job in a tick, and seldom again while a job's reason stays the same.
class FixTurns {
 public:
  // `verdicts` are those of all jobs that run.
  std::map<std::string, Fixes> due(const std::map<std::string, Verdict>& verdicts, Nanos now);

 private:
  struct Trouble {
    Reason reason = Reason::unknown;
    Nanos due = 0;
    Nanos pause = 0;
  };
  std::map<std::string, Trouble> troubles_;
};

}  // namespace whystall
