#include "stall/track/thread_roles.h"

#include <deque>

#include "base/maps.h"
#include "stall/track/library_threads.h"

namespace whystall {
namespace {

constexpr std::string_view kDaliPrefix = "[DALI]";

// A thread reads input if it waits for it this share of the time, or reads this much. The second
// catches cached reads, which never wait. Both are meant to be more than a thread does in passing.
constexpr double kInputWaitShare = 0.02;
constexpr double kInputBytesPerSecond = 128 << 10;

// A thread that runs or waits for other threads for less of its time may only be supervising.
constexpr double kActiveShare = 0.05;

// A thread passes batches on if the loader ends more than this share of its waiting.
constexpr double kRelayedShare = 0.5;

// Any thread can meet a worker once or twice, as at a driver's lock. That counts only in a thread
// that has done little else, such as one that lasts for a short epoch.
constexpr std::uint64_t kFewestHandOffs = 3;
constexpr std::uint64_t kFewWakeUps = 20;

// A step's own pools are one or two wake-ups from the trainer. A busy thread that is this far
// away is at the far end of a pipeline's queues, as tf.data's are.
constexpr int kPipelineLength = 4;

bool makes_batches(const Thread& thread, bool ends_a_pipeline, Nanos now) {
  if (thread.code.writes_in(Phase::checkpoint, now) || thread.code.writes_in(Phase::logging, now))
    return false;
  const Nanos until = thread.latest.exited ? thread.latest.exited : now;
  // At least a second, or one read by a new thread would look like a high rate.
  const Nanos watched = std::max(until - thread.watched_since, kSecond);
  const std::uint64_t bytes = thread.latest.read_chars - thread.read_chars_before;
  const bool may_decode =
      ends_a_pipeline || (thread.code.is_python() && !thread.code.has_been_in(Phase::compute));
  return (may_decode && ratio(thread.usage().ran, watched) >= kActiveShare) ||
         ratio(thread.usage().input_waits, watched) >= kInputWaitShare ||
         ratio(bytes, to_seconds(watched)) >= kInputBytesPerSecond;
}

bool is_active(const Thread& thread, Nanos now) {
  Nanos active = thread.usage().ran;
  for (const auto& [waker, contact] : thread.woken_by) active += contact.slept;
  return ratio(active, now - thread.watched_since) >= kActiveShare;
}

Tid choose_trainer(const Rank& rank, const TaskTable& tasks, Nanos now) {
  const Process& process = tasks.processes.at(rank.pid);
  const Tid main = process.threads.contains(rank.pid) ? rank.pid : *process.threads.begin();
  // The main thread if it fits, and else the one that has run most.
  const auto best_of = [&](auto fits) {
    if (fits(tasks.threads.at(main).code)) return main;
    Tid best = 0;
    for (const Tid tid : process.threads) {
      const Thread& thread = tasks.threads.at(tid);
      if (!fits(thread.code) || is_training_thread(thread.latest.name)) continue;
      if (best == 0 || thread.finished.ran > tasks.threads.at(best).finished.ran) best = tid;
    }
    return best;
  };
  const auto computes = [](const CodeHistory& code) { return code.has_been_in(Phase::compute); };
  if (const Tid tid = best_of([&](auto& code) { return code.trains() && computes(code); }))
    return tid;
  // A main thread that computes takes its batches from the others, whatever they call.
  if (computes(tasks.threads.at(main).code)) return main;
  if (const Tid tid = best_of([](auto& code) { return code.takes_batches() && code.steps(); }))
    return tid;
  if (is_active(tasks.threads.at(main), now)) return main;
  for (const Worker& worker : rank.workers) {
    const Tid forker = tasks.threads.at(worker.loop).latest.parent_tid;
    if (process.threads.contains(forker) && !tasks.threads.at(forker).latest.exited) return forker;
  }
  if (const Tid tid = best_of(computes)) return tid;
  const Tid tid = best_of([](auto& code) { return code.steps() || code.takes_batches(); });
  return tid != 0 ? tid : main;
}

bool may_load(Tid tid, const Rank& rank, const TaskTable& tasks) {
  const ThreadSample& thread = tasks.threads.at(tid).latest;
  return tid != rank.trainer && thread.pid == rank.pid && !is_training_thread(thread.name);
}

void find_relays(Rank& rank, const TaskTable& tasks) {
  std::map<Tid, std::uint64_t> hand_offs;
  for (const auto& [tid, index] : rank.worker_of) {
    for (const auto& [waker, contact] : tasks.threads.at(tid).woken_by)
      hand_offs[waker] += contact.count;
  }
  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    const Thread& thread = tasks.threads.at(tid);
    std::uint64_t wake_ups = 0;
    for (const auto& [waker, contact] : thread.woken_by) {
      hand_offs[tid] += rank.worker_of.contains(waker) ? contact.count : 0;
      wake_ups += contact.count;
    }
    const std::uint64_t enough = wake_ups < kFewWakeUps ? 1 : kFewestHandOffs;
    const bool is_named = thread.latest.name == "pt_data_pin";
    if (may_load(tid, rank, tasks) && (is_named || hand_offs[tid] >= enough))
      rank.relays.insert(tid);
  }
}

// The threads whose wake-ups lead to the trainer, with the fewest that it takes. A waker counts if
// it has ended `least` of another's sleep.
std::map<Tid, int> distances_to_trainer(const Rank& rank, const TaskTable& tasks, Nanos least) {
  std::map<Tid, int> reached;
  for (std::deque<Tid> next{rank.trainer}; !next.empty(); next.pop_front()) {
    const int distance = value_in(reached, next.front()) + 1;
    for (const auto& [waker, contact] : tasks.threads.at(next.front()).woken_by) {
      if (contact.slept >= least && may_load(waker, rank, tasks) &&
          reached.emplace(waker, distance).second) {
        next.push_back(waker);
      }
    }
  }
  return reached;
}

bool mostly_waits_for_loader(const Thread& thread, const Rank& rank) {
  Portion waits;
  for (const auto& [waker, contact] : thread.woken_by)
    waits += {rank.is_loader(waker) ? to_seconds(contact.slept) : 0, to_seconds(contact.slept)};
  return waits.value() > kRelayedShare;
}

void infer_loader_threads(Rank& rank, const TaskTable& tasks, Nanos now) {
  const Nanos watched = now - tasks.threads.at(rank.trainer).watched_since;
  const auto in_reach = distances_to_trainer(rank, tasks, 0);
  // Any two threads meet at a lock now and then, which is no way for batches to go.
  const auto pipeline = distances_to_trainer(rank, tasks, watched / 100);
  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    const Thread& thread = tasks.threads.at(tid);
    // A loader that stays ahead never wakes the trainer, but is woken by it.
    const bool is_tied =
        in_reach.contains(tid) || value_in(thread.woken_by, rank.trainer).count >= kFewestHandOffs;
    if (is_tied && may_load(tid, rank, tasks) && !rank.worker_of.contains(tid) &&
        makes_batches(thread, value_in(pipeline, tid) >= kPipelineLength, now)) {
      rank.add_worker({.loop = tid, .threads = {tid}});
    }
  }
  for (const auto& [tid, distance] : largest_first(in_reach)) {
    if (!rank.is_loader(tid) && mostly_waits_for_loader(tasks.threads.at(tid), rank))
      rank.relays.insert(tid);
  }
}

}  // namespace

void assign_thread_roles(Rank& rank, const TaskTable& tasks, Nanos now) {
  rank.trainer = choose_trainer(rank, tasks, now);
  find_relays(rank, tasks);
  const bool has_worker_processes = !rank.workers.empty();
  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    if (tid != rank.trainer && tasks.threads.at(tid).latest.name.starts_with(kDaliPrefix))
      rank.add_worker({.loop = tid, .threads = {tid}});
  }
  if (!has_worker_processes) infer_loader_threads(rank, tasks, now);
}

}  // namespace whystall
