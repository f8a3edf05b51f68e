// How one thread's waits at each place in its code have ended. That stands in for the waker of a
// wait that is still going on, or that timed out.
//
// A time-out says two different things. If the thread then waits again at once, it is still
// waiting for someone. If it goes on to work, the sleep itself was the point, as in a timed step
// or a blocking wait for a GPU.
#pragma once

#include <map>

#include "frame/tasks.h"

namespace whystall {

struct CallSite {
  Tid last_waker = 0;
  std::uint32_t last_place = 0;     // for the waits here that have none
  Nanos answered = 0;               // by a task
  Nanos renewed = 0;                // time-outs after which it waited here again
  Nanos outlasted = 0;              // time-outs after which it worked
  std::uint64_t naps = 0;           // sleeps by the clock
  std::uint64_t repeated_naps = 0;  // those that followed another here, with no work in between
  std::uint64_t returns = 0;        // those that followed one elsewhere

  bool is_polled() const;
  bool alternates_with_other_naps() const;
  // Whether such a wait is an end in itself, and not one for another task.
  bool is_a_pause(const Wait& wait) const {
    return outlasted > renewed + (wait.kind == WaitKind::channel ? answered : 0);
  }
};

// Python's calls share the native stack, so a place tells waits apart better where there is one.
inline std::uint64_t site_key(const Wait& wait) {
  return wait.place ? std::uint64_t{*wait.place} << 32 : wait.site();
}

class CallSites {
 public:
  void add(const Slice& finished);
  // The thread has woken another, which is work however little time it took.
  void note_work();

  const CallSite* find(const Wait& wait) const;
  // The length of the time-out at the same site that has just ended, or 0.
  Nanos time_out_before(const Wait& wait) const {
    return time_out_ && site_key(*time_out_) == site_key(wait) ? time_out_->longest : 0;
  }

 private:
  void count_naps(const Wait& wait);
  void end_time_out(Nanos CallSite::*outcome);

  std::map<std::uint64_t, CallSite> sites_;
  std::optional<Wait> time_out_;  // the last sleep, if it is not yet known what followed it
  Nanos ran_since_ = 0;           // the last time-out
  std::uint64_t last_nap_ = 0;    // its site
  bool has_worked_since_nap_ = true;
  Nanos ran_since_nap_ = 0;
};

}  // namespace whystall
