// Lays a rank's losses to Python stacks.
//
// The trainer's own time goes to the stack that it was in. Time that it waited for another thread
// goes to that thread's stacks. A stall sees only the end of each late batch, although all the work
// on that batch made it late, so a loader's share is spread over all that it was busy with. A
// thread that the trainer never waits for gets nothing.
//
// Only some workers are sampled, and they stand in for the others. Native threads have no stacks,
// so theirs is the nearest Python thread's on the way. Another job's stacks are never used.
#pragma once

#include "stall/accounting/purposes.h"
#include "stall/accounting/running_time.h"
#include "stall/accounting/thread_work.h"

namespace whystall {

class LostCode {
 public:
  LostCode(const Tracker& tracker, const Job& job, const Rank& rank, const ThreadWork& work,
           Span tick)
      : tracker_(tracker),
        tasks_(tracker.tasks()),
        job_(job),
        rank_(rank),
        work_(work),
        tick_(tick) {}

  // `waiting` is the trainer's stack, or null.
  void add_wait(TimePart part, const StackMeaning* waiting, const Lead& lead, double seconds);
  void add_running(TimePart part, double seconds) { ran_[part] += seconds; }

  void finish(const RunningTime& running, Ledger& ledger) const;

 private:
  struct Spot {
    TimePart part;
    const StackMeaning* waiting;
    Tid thread, worker;
    State state;

    auto operator<=>(const Spot&) const = default;
  };

  // Its busy time in that state, or in all. It is empty if too little of that has a stack.
  CodeProfile profile_of(Tid tid, std::optional<State> state) const;
  CodeProfile profile_behind(const Spot& spot) const;

  const Tracker& tracker_;
  const TaskTable& tasks_;
  const Job& job_;
  const Rank& rank_;
  const ThreadWork& work_;
  Span tick_;
  std::map<Spot, double> spots_;
  std::map<TimePart, double> ran_;
};

}  // namespace whystall
