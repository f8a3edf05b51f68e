// Follows a sleep to its end. It is replaced by what its waker did meanwhile, and that thread's own
// sleeps in turn, through threads, children and outsiders, until a CPU, a file, a server or a
// timer.
//
// A thread that is born during the sleep is preceded by its maker.
//
// Time is never stretched. A waker's wait for a thread that is already on the way is idleness, and
// is left out. What remains is shrunk to the sleep's length if it is longer, and if it is shorter
// the rest stays unexplained.
//
// Some sleeps have no waker. A time-out, or a sleep in progress, is taken to be for whoever ends
// the next one at the same place, or else ended the last. If that explains too little, or the
// thread polls, the wait is laid to the processes around it that were busy throughout. That is a
// guess.
//
// A server has many requests at once, and the thread that replies need not be the one that waited.
// So what a walk over loopback leaves open is guessed in the same way. A FUSE daemon's threads are
// always pooled, and each wait on its mount takes its share of what they waited for.
//
// Limit: sleeps of under 5 ms have no order within a slice, so there the walk is proportional.
#pragma once

#include "stall/accounting/purposes.h"
#include "stall/accounting/thread_work.h"

namespace whystall {

// A thread's sleep, or the part of it that lies in a span.
struct Sleep {
  const Slice& slice;
  const Wait& wait;
  Span span;
  double seconds = 0;
};

class Walk {
 public:
  Walk(const TaskTable& tasks, const Job& job, const Rank& rank, const ThreadWork& work,
       const Purposes& purposes, const NodeCounters& counters, Span tick)
      : tasks_(tasks),
        job_(job),
        rank_(rank),
        work_(work),
        purposes_(purposes),
        counters_(counters),
        tick_(tick) {}

  // For a sleep of the trainer in that phase. They add up to its length or less. Guesses are made
  // only if the phase or the caller says that it waits for something, and so is not the step.
  Leads follow(const Sleep& sleep, Phase phase, bool is_waiting);

  // The thread that a sleep is for, as far as that is known, or 0.
  Tid awaited_in(const Slice& slice, const Wait& wait) const;

  // Seconds, for the processes outside the job that waits have led to, watched or not.
  const std::map<Pid, double>& outsiders() const { return outsiders_; }

 private:
  // How the walk came to a thread.
  struct Way {
    double weight = 1;  // the share of the trainer's sleep that it stands for
    bool may_guess = false;
  };

  Leads of_sleep(const Sleep& sleep, Way way);
  Leads of_file_wait(const Sleep& sleep, Way way);
  Leads of_socket_wait(const Sleep& sleep, Way way);
  Leads of_lock_wait(const Sleep& sleep, Way way);
  Leads of_gil_wait(const Sleep& sleep);
  Leads of_unanswered(const Sleep& sleep, Way way);
  Leads of_waker(Tid tid, const Sleep& sleep, Way way);
  // Among the sleeper's process, the job's, those `around`, and any that wake them.
  Leads of_busy_processes(const Sleep& sleep, double seconds, std::set<Pid> around, Way way);

  const Leads& behind_mount(DeviceId filesystem, Pid daemon);
  Tid next_waker(const Slice& slice, const Wait& wait) const;
  Pid outside_holder() const;
  Tid busiest_beside(Tid tid, Span span) const;
  Lead lead_of(Tid tid, Activity activity) const;
  Lead through(Tid tid, Lead lead) const;
  Phase purpose_of(Tid tid) const { return purposes_.of_thread(tid, phase_); }
  bool is_on_the_way(Tid tid) const { return std::ranges::count(chain_, tid) > 0; }
  void note_outsider(Pid pid, Way way) { outsiders_[pid] += way.weight * followed_seconds_; }

  const TaskTable& tasks_;
  const Job& job_;
  const Rank& rank_;
  const ThreadWork& work_;
  const Purposes& purposes_;
  const NodeCounters& counters_;
  Span tick_;

  std::vector<Tid> chain_;
  std::set<Pid> servers_;  // that this sleep has led to over loopback
  double followed_seconds_ = 0;
  Phase phase_ = Phase::none;
  std::map<DeviceId, Leads> mounts_;  // as shares of each wait
  std::map<Pid, double> outsiders_;
  std::optional<Pid> outside_holder_;
};

}  // namespace whystall
