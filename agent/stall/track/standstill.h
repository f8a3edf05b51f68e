// Since when a thread has done nothing but wait at one place. Its time-outs there are no progress,
// nor is its polling.
#pragma once

#include "stall/track/call_sites.h"
#include "stall/track/timeline.h"

namespace whystall {

class Standstill {
 public:
  // Once `sites` has it.
  void add(const Slice& finished, const CallSites& sites);

  // It has switched unseen, which may or may not have been progress.
  void note_gap(Nanos until) { moved_ = until; }

  // 0 if it has not moved since it was first watched.
  Nanos since(const Timeline& timeline, const CallSites& sites) const;

 private:
  Nanos moved_ = 0;
  std::uint32_t site_ = 0;
};

}  // namespace whystall
