// What a thread itself was doing: running, waiting for a CPU, or waiting for a file, a socket or
// memory. Its waits for other tasks are left to the walk.
//
// Limit: the order within a slice is not known, so a span takes a proportional part of each.
#pragma once

#include "stall/accounting/socket_waits.h"

namespace whystall {

class ThreadWork {
 public:
  ThreadWork(const Tracker& tracker, const Rank& rank, const NodeCounters& counters, Span tick);

  Activity file_activity(const Wait& wait) const;
  // A sleep for a lock, for a name, or after a refusal, whatever its system call.
  std::optional<Activity> special_activity(const Slice& slice, const Wait& wait) const;
  // The state of a sleep that nothing names: in a worker's start it is a part of that.
  State unnamed_state(const Slice& slice) const;
  const SocketWaits& sockets() const { return sockets_; }

  // On a CPU or waiting for one, in the part of the slice that lies in the span.
  TimeByState on_cpu(const Slice& slice, Span span) const;
  // That, with its waits for files, known peers, memory, locks and names.
  TimeByState of_thread(Tid tid, Span span) const;
  // The same over a worker's threads, with the timed sleeps of its loop.
  TimeByState of_worker(const Worker& worker, Span span) const;

 private:
  Nanos starting_until(Tid tid) const;
  bool takes_turns(const Thread& thread, const Wait& wait, const StackMeaning& stack) const;

  const Tracker& tracker_;
  const Rank& rank_;
  SocketWaits sockets_;
  std::map<Tid, double> copying_shares_;  // of each thread's CPU time
};

Nanos cpu_waits(const Slice& slice);

}  // namespace whystall
