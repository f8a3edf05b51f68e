// What a wait is for, where the trainer's own stack does not say: by the threads that it passes
// through, and by where it ends.
#pragma once

#include "stall/accounting/ledger.h"
#include "stall/track/tracker.h"

namespace whystall {

// One end of a wait.
struct Lead {
  Activity activity;
  Phase via = Phase::none;  // of the first thread on the way whose purpose is known
  Tid thread = 0;           // that was doing it
  Tid worker = 0;           // the loop of the first worker on the way
  bool is_guess = false;    // no wake-up leads there: it only went on at the same time

  auto operator<=>(const Lead&) const = default;
};

using Leads = std::map<Lead, double>;

constexpr bool is_training(Phase phase) { return phase == Phase::compute || phase == Phase::ranks; }

class Purposes {
 public:
  Purposes(const TaskTable& tasks, const Job& job, const Rank& rank, const RemoteCounters& remote,
           Span tick);

  // By its name, its stacks, its writes, or its role in the rank. `awaited_in` is the trainer's
  // phase. One pool can serve both a loader and a compiled step, so in a step the role of a thread
  // that wakes the trainer says nothing.
  Phase of_thread(Tid tid, Phase awaited_in) const;

  // A checkpoint's or a log's. Opening a file goes with the writes that follow.
  Phase of_write(const Slice& slice, const Wait& wait) const;

  // `phase` is that of the trainer's stack, and is absent where that is not known.
  TimePart part_of(std::optional<Phase> phase, const Wait& wait, const Lead& lead) const;

  // Whether it is the reading of a file, or a download.
  bool brings_data(const Activity& activity) const;

 private:
  Traffic traffic_of(PeerId id) const;
  Phase work_out(const Thread& thread) const;
  bool carries_collectives(const Thread& thread) const;
  TimePart part_of_socket(std::optional<Phase> phase, const Wait& wait, const Lead& lead) const;
  TimePart part_of_stranger(std::optional<Phase> phase, const Wait& wait, const Lead& lead) const;

  const TaskTable& tasks_;
  const Job& job_;
  const Rank& rank_;
  const Thread& trainer_;
  const RemoteCounters& remote_;
  Span tick_;
  bool shows_its_loader_;  // in its stacks
  bool has_loader_;
  mutable std::map<Tid, Phase> known_;
  mutable std::map<Tid, bool> carriers_;
};

std::optional<TimePart> part_for(Phase phase);

}  // namespace whystall
