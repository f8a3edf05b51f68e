// What a rank's loader was doing during a span.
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

  // The same over all of a worker's threads. A worker that `delivered` was not idle, so any other
  // sleep of its loop is work too, of a kind that we cannot name.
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
