#include "stall/track/thread_roles.h"

#include "base/maps.h"
#include "stall/track/library_threads.h"

namespace whystall {
namespace {

constexpr std::string_view kPinningThread = "pt_data_pin";
constexpr std::string_view kDaliPrefix = "[DALI]";

// A thread reads input if it waits for it this share of the time, or reads this much. The second
// catches cached reads, which never wait. Both are meant to be more than a thread does in passing.
constexpr double kInputWaitShare = 0.02;
constexpr double kInputBytesPerSecond = 128 << 10;

// A main thread that runs or waits for the loader for less of its time may only be supervising.
constexpr double kActiveShare = 0.05;

// An unnamed thread is a relay if the loader ends more than this share of its waiting.
constexpr double kRelayedShare = 0.5;

// Bounds memory. A trainer with more call sites starts learning them afresh.
constexpr std::size_t kMaxCallSites = 256;

bool reads_input(const Thread& thread, Nanos now) {
  const Nanos until = thread.latest.exited ? thread.latest.exited : now;
  // At least a second, or one read by a new thread would look like a high rate.
  const Nanos watched = std::max(until - thread.watched_since, kSecond);
  const std::uint64_t bytes = thread.latest.read_chars - thread.read_chars_before;
  return ratio(thread.usage().input_waits, watched) >= kInputWaitShare ||
         ratio(bytes, to_seconds(watched)) >= kInputBytesPerSecond;
}

Nanos waits_for_loader(const Thread& thread, const Rank& rank) {
  Nanos total = 0;
  for (const auto& [waker, slept] : thread.woken_by) total += rank.is_loader(waker) ? slept : 0;
  return total;
}

// The threads of the trainer's process that exchange wake-ups with its worker processes.
void find_relays(Rank& rank, TaskTable& tasks) {
  for (const auto& [tid, index] : rank.worker_of) {
    for (const auto& [waker, slept] : tasks.threads.at(tid).woken_by) {
      Thread& thread = tasks.threads.at(waker);
      thread.relays |= thread.latest.pid == rank.pid;
    }
  }
  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    Thread& thread = tasks.threads.at(tid);
    thread.relays |= thread.latest.name == kPinningThread ||
                     std::ranges::any_of(thread.woken_by, [&](const auto& entry) {
                       return rank.worker_of.contains(entry.first);
                     });
    if (thread.relays) rank.relays.insert(tid);
  }
}

// The main thread, unless that idles while another one forks the workers, as under Ray.
Tid choose_trainer(const Rank& rank, const TaskTable& tasks, Nanos now) {
  const Process& process = tasks.processes.at(rank.pid);
  const Tid main = process.threads.contains(rank.pid) ? rank.pid : *process.threads.begin();
  const Thread& thread = tasks.threads.at(main);
  const Nanos active = thread.usage().ran + waits_for_loader(thread, rank);
  if (ratio(active, now - thread.watched_since) >= kActiveShare) return main;
  for (const Worker& worker : rank.workers) {
    const Tid forker = tasks.threads.at(worker.loop).latest.parent_tid;
    if (process.threads.contains(forker) && !tasks.threads.at(forker).latest.exited) return forker;
  }
  return main;
}

// Compute pools and collective threads wake the trainer too, so a worker must also read input.
// It may deliver through one relay. Threads are inferred only if there are no worker processes.
void find_worker_threads(Rank& rank, const TaskTable& tasks, Nanos now) {
  const bool has_processes = !rank.workers.empty();
  const auto is_sibling = [&](Tid tid) {
    return tid != rank.trainer && tasks.threads.at(tid).latest.pid == rank.pid &&
           !is_library_thread(tasks.threads.at(tid).latest.name);
  };
  std::set<Tid> near_trainer;
  for (const auto& [waker, slept] : tasks.threads.at(rank.trainer).woken_by) {
    if (is_sibling(waker)) near_trainer.insert(waker);
  }
  std::set<Tid> in_reach = near_trainer;
  for (const Tid tid : near_trainer) {
    for (const auto& [waker, slept] : tasks.threads.at(tid).woken_by) {
      if (is_sibling(waker)) in_reach.insert(waker);
    }
  }

  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    const Thread& thread = tasks.threads.at(tid);
    const bool inferred = !has_processes && in_reach.contains(tid) && reads_input(thread, now);
    if (tid != rank.trainer && (inferred || thread.latest.name.starts_with(kDaliPrefix))) {
      rank.add_worker({.loop = tid, .threads = {tid}});
    }
  }
  for (const Tid tid : near_trainer) {
    const Thread& thread = tasks.threads.at(tid);
    if (!rank.is_loader(tid) &&
        ratio(waits_for_loader(thread, rank), total_of(thread.woken_by)) > kRelayedShare) {
      rank.relays.insert(tid);
    }
  }
}

}  // namespace

void assign_thread_roles(Rank& rank, TaskTable& tasks, Nanos now) {
  find_relays(rank, tasks);
  rank.trainer = choose_trainer(rank, tasks, now);
  rank.relays.erase(rank.trainer);
  find_worker_threads(rank, tasks, now);
}

void learn_call_sites(const Rank& rank, const Slice& slice, Thread& trainer) {
  if (trainer.sites.size() > kMaxCallSites) trainer.sites.clear();
  for (const Wait& wait : slice.waits) {
    if (wait.count == 0 || (wait.kind != WaitKind::thread && wait.kind != WaitKind::stranger)) {
      continue;
    }
    CallSite& site = trainer.sites[wait.site()];
    (rank.is_loader(wait.who) ? site.by_loader : site.by_others) += wait.longest;
  }
}

}  // namespace whystall
