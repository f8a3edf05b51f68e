// The watched threads and processes, with what they have done and who has woken whom.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "frame/frame.h"
#include "stall/track/call_sites.h"
#include "stall/track/code_history.h"
#include "stall/track/standstill.h"
#include "stall/track/steps.h"
#include "stall/track/timeline.h"
#include "stall/track/traffic.h"

namespace whystall {

struct ThreadTime {
  Nanos ran = 0;
  Nanos input_waits = 0;  // on files and sockets
  Nanos event_waits = 0;  // in event loops, so perhaps for sockets
  Nanos long_polls = 0;   // the part of those two that was in long sleeps on sockets or events
  Nanos bulk_writes = 0;
  Nanos small_writes = 0;
  Nanos before_writes = 0;  // see Wait::precedes_writes()

  void add(const Slice& slice);
};

// The times that one thread or process has woken another, other than by dropping Python's lock.
struct Contact {
  std::uint64_t count = 0;
  Nanos slept = 0;
  Nanos first = 0;  // when

  void add(const Wait& wait, Nanos time);
};

// The short replies that a thread has had from the server that it last waited for.
struct Refusals {
  PeerId peer = 0;
  Span span;
  std::uint64_t count = 0;
  std::uint64_t naps = 0;  // its sleeps by the clock meanwhile
};

struct Thread {
  ThreadSample latest;
  Nanos watched_since = 0;
  std::uint64_t read_chars_before = 0;
  Timeline timeline;
  ThreadTime finished;
  Nanos peer_waits = 0;          // its connections' total for the peer that they waited for most
  std::uint64_t peer_bytes = 0;  // from the peer that has sent most
  std::map<Tid, Contact> woken_by;
  CallSites sites;
  CodeHistory code;
  StepCounter steps;
  Standstill standstill;
  std::optional<Inspection> inspection;
  Refusals refusals;
  bool is_clocked = false;  // its stacks are sampled while it runs

  ThreadTime usage() const;
  Nanos standing_since() const {
    return std::max(standstill.since(timeline, sites), watched_since);
  }
  bool born_watched() const { return watched_since <= latest.started; }
  // Whether its long sleeps on sockets are a server's, which asks for work and gets next to none.
  bool awaits_work() const;
};

struct Process {
  Pid pid = 0;
  ThreadSample leader;
  ProcessFacts facts;
  std::set<Tid> threads;
  std::map<Pid, Contact> woke;
  std::set<Pid> woken_by;          // over sockets too
  std::map<Pid, Nanos> strangers;  // that have woken it lately, and when
  bool is_outsider = false;
  bool has_cuda_context = false;
  bool has_stacks = false;
  std::string why_no_stacks;  // if it is Python
  Nanos launched = 0;         // when its program began, if that was seen

  // Learnt along with the roles.
  bool had_workers = false;
  bool had_named_workers = false;
  bool bystander = false;
  bool is_surely_no_rank = false;  // so a loader of its own does not make it one
  Nanos first_batch = 0;
  std::optional<std::uint32_t> rank_label;
};

struct TaskTable {
  std::map<Tid, Thread> threads;
  std::map<Pid, Process> processes;
  std::map<PeerId, Traffic> traffic;  // since each was first followed

  void add(const Frame& frame);

  // Forgets the slices, and the tasks, that ended before this time.
  void drop_before(Nanos time);

 private:
  void add_thread(const ThreadSample& sample, Nanos now);
  void add_slice(const Slice& slice);
  void add_rest(const Frame& frame);
  void add_stacks(const Stacks& stacks, const std::map<Pid, Thinning>& thinned);
  void add_refusals(const RemoteCounters& remote, Nanos now);
  void remove_thread(Tid tid);

  PhaseReader phases_;
  std::set<Tid> clocked_;  // in the last frame
  Nanos previous_frame_ = 0;
  std::map<FlowKey, Nanos> flows_;
  std::map<PeerId, std::uint64_t> short_replies_;
};

}  // namespace whystall
