// The roles within a job. A trainer consumes batches, workers make them, and relays pass them on.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "frame/identity.h"
#include "frame/tasks.h"

namespace whystall {

// A process with its descendants, or one thread of the trainer's process.
struct Worker {
  Tid loop = 0;  // the thread that makes the batches; the others help it
  std::vector<Tid> threads;
  Nanos starting_until = 0;  // its first delivery; 0 if it started before it was watched
};

struct Rank {
  Pid pid = 0;
  Tid trainer = 0;
  std::optional<std::uint32_t> number;  // as the job gives it; none if others have the same
  std::uint32_t label = 0;              // the number, or else a stable one that no other rank has
  bool has_loader = false;              // workers, now or earlier
  bool in_lockstep = false;             // each step waits for the job's other ranks
  // Without start-up and shutdown, where the program was seen to begin.
  std::optional<Span> training;
  std::vector<Worker> workers;
  std::map<Tid, std::size_t> worker_of;  // indices into workers
  std::set<Tid> relays;
  std::set<Pid> processes;  // the trainer's and the workers'

  bool is_loader(Tid tid) const { return worker_of.contains(tid) || relays.contains(tid); }

  void add_worker(Worker worker) {
    for (const Tid tid : worker.threads) worker_of[tid] = workers.size();
    workers.push_back(std::move(worker));
  }
};

struct Job {
  JobIdentity identity;
  UserId user = 0;
  std::string command;
  std::vector<Rank> ranks;
  std::set<Pid> processes;  // of the ranks, and all else in their process trees
  bool has_ranks_left_out = false;
};

}  // namespace whystall
