// What a rank's loader was doing during a span, as time by state.
//
// A worker's threads are pooled, since its loop may leave the reading to helpers. When the loop
// sleeps on a helper, the helper's work and its waits for sockets stand for that sleep.
//
// Limits: the order within a slice is not known, so a span takes a proportional part of each. A
// wait for a watched thread outside the worker is not followed, and counts as nothing.
#pragma once

#include "stall/accounting/socket_waits.h"

namespace whystall {

class LoaderWork {
 public:
  LoaderWork(const Tracker& tracker, const Rank& rank, const SocketWaits& sockets,
             const GpuSide& gpu, Span tick);

  Activity file_activity(const Wait& wait) const;

  // Time on a CPU, waiting for one, or waiting for I/O.
  TimeByState of_thread(Tid tid, Span span) const;

  // The same over all of a worker's threads, with its waits for sockets. If it `delivered` a batch
  // at the end of the span it was not idle, so sleeps that could be idleness count as State::other.
  TimeByState of_worker(const Worker& worker, Span span, bool delivered) const;

  // Fills in the ledger's figures about the loader as a whole.
  void summarise(Span span, Ledger& ledger) const;

 private:
  TimeByState socket_waits_of_helpers(const Worker& worker, Span span) const;
  void add_file_waits(const Slice& slice, double fraction, Span span, Ledger& ledger) const;

  const Tracker& tracker_;
  const Rank& rank_;
  const SocketWaits& sockets_;
  std::map<Tid, double> copying_shares_;  // of each thread's CPU time
};

}  // namespace whystall
