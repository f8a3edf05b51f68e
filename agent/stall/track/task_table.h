// The watched threads and processes, with what they have done and who has woken whom.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "frame/frame.h"
#include "stall/track/timeline.h"

namespace whystall {

struct ThreadTime {
  Nanos ran = 0;
  Nanos input_waits = 0;  // on files and sockets
  Nanos event_waits = 0;  // in event loops, so perhaps for sockets

  void add(const Slice& slice);
};

// Who has ended the trainer's waits at one place in its code.
struct CallSite {
  Nanos by_loader = 0;
  Nanos by_others = 0;
};

struct Thread {
  ThreadSample latest;
  Nanos watched_since = 0;
  std::uint64_t read_chars_before = 0;
  Timeline timeline;
  ThreadTime finished;
  Nanos peer_waits = 0;           // its connections' total for the peer that they waited for most
  std::map<Tid, Nanos> woken_by;  // time asleep, by who ended it

  // Learnt along with the roles, and kept after the threads that showed it are gone.
  bool relays = false;  // it passes batches on
  std::map<std::uint32_t, CallSite> sites;

  ThreadTime usage() const;
  bool born_watched() const { return watched_since <= latest.started; }
};

// The times that one process has woken another.
struct Contact {
  std::uint64_t count = 0;
  Nanos first = 0;  // when
};

struct Process {
  Pid pid = 0;
  ThreadSample leader;
  ProcessFacts facts;
  std::set<Tid> threads;
  std::map<Pid, Contact> woke;

  // Learnt along with the roles.
  bool had_workers = false;
  bool had_named_workers = false;
  bool bystander = false;
  std::optional<std::uint32_t> rank_label;
};

struct TaskTable {
  std::map<Tid, Thread> threads;
  std::map<Pid, Process> processes;

  void add(const Frame& frame);

  // Forgets the slices, and the tasks, that ended before this time.
  void drop_before(Nanos time);

 private:
  void add_thread(const ThreadSample& sample, Nanos now);
  void add_slice(const Slice& slice);
  void remove_thread(Tid tid);

  Nanos previous_frame_ = 0;
};

}  // namespace whystall
