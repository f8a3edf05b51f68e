#include "stall/track/thread_roles.h"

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

// Any thread can meet a worker once or twice, as at a driver's lock. That counts only in a thread
// that has done little else, such as one that lasts for a short epoch.
constexpr std::uint64_t kFewestHandOffs = 3;
constexpr std::uint64_t kFewWakeUps = 20;

bool makes_batches(const Thread& thread, Nanos now) {
  if (thread.code.has_been_in(Phase::checkpoint) || thread.code.has_been_in(Phase::logging))
    return false;
  const Nanos until = thread.latest.exited ? thread.latest.exited : now;
  // At least a second, or one read by a new thread would look like a high rate.
  const Nanos watched = std::max(until - thread.watched_since, kSecond);
  const std::uint64_t bytes = thread.latest.read_chars - thread.read_chars_before;
  const bool runs_python = thread.code.is_python() && !thread.code.has_been_in(Phase::compute) &&
                           ratio(thread.usage().ran, watched) >= kActiveShare;
  return runs_python || ratio(thread.usage().input_waits, watched) >= kInputWaitShare ||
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

// The threads whose wake-ups lead to the trainer, through any number of others, and those that the
// trainer itself keeps waking. A loader that stays ahead never wakes it.
std::set<Tid> threads_in_reach(const Rank& rank, const TaskTable& tasks) {
  std::set<Tid> reached;
  for (std::vector<Tid> next{rank.trainer}; !next.empty();) {
    const Thread& thread = tasks.threads.at(next.back());
    next.pop_back();
    for (const auto& [waker, contact] : thread.woken_by) {
      if (may_load(waker, rank, tasks) && reached.insert(waker).second) next.push_back(waker);
    }
  }
  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    const Contact contact = value_in(tasks.threads.at(tid).woken_by, rank.trainer);
    if (contact.count >= kFewestHandOffs && may_load(tid, rank, tasks)) reached.insert(tid);
  }
  return reached;
}

// Threads are inferred only if there are no worker processes.
void find_worker_threads(Rank& rank, const TaskTable& tasks, Nanos now) {
  const std::set<Tid> in_reach =
      rank.workers.empty() ? threads_in_reach(rank, tasks) : std::set<Tid>();
  for (const Tid tid : tasks.processes.at(rank.pid).threads) {
    const Thread& thread = tasks.threads.at(tid);
    const bool inferred = in_reach.contains(tid) && makes_batches(thread, now);
    if (tid != rank.trainer && (inferred || thread.latest.name.starts_with(kDaliPrefix))) {
      rank.add_worker({.loop = tid, .threads = {tid}});
    }
  }
}

}  // namespace

void assign_thread_roles(Rank& rank, const TaskTable& tasks, Nanos now) {
  rank.trainer = choose_trainer(rank, tasks, now);
  find_relays(rank, tasks);
  find_worker_threads(rank, tasks, now);
}

}  // namespace whystall
