#include "stall/accounting/loader_summary.h"

#include "base/maps.h"

namespace whystall {
namespace {

WorkerTimes times_of(const TimeByState& work, Nanos lived, double stall_caused) {
  const auto is_input = [](const Activity& activity) {
    return activity.is_on_file() || activity.state == State::socket;
  };
  return {to_seconds(lived),
          total_in_state(work, State::cpu) + total_in_state(work, State::copy) +
              total_in_state(work, State::startup),
          total_in_state(work, State::cpu_wait), total_where(work, is_input), stall_caused};
}

// A histogram cannot take a fraction of a slice. The slice counts whole in the span in which it
// ends, and in any span that it covers entirely.
bool is_sampled_in(const Slice& slice, Span span) {
  return slice.end <= span.end || slice.start <= span.start;
}

// A slice keeps its longest wait exactly, and the others as their mean.
void add_lengths(const Wait& wait, Histogram& lengths) {
  lengths.observe(wait.longest);
  if (wait.count > 1)
    lengths.observe((wait.slept - wait.longest) / (wait.count - 1), wait.count - 1);
}

// The worker's native threads that run side by side with its loop, as OpenMP's and BLAS's do, if
// they do a good part of its work.
std::size_t pool_threads_of(const Worker& worker, const TaskTable& tasks, Span span) {
  constexpr double kGoodPart = 0.3;
  std::size_t count = 0;
  Portion ran;
  for (const Tid tid : worker.threads) {
    const Thread& thread = tasks.threads.at(tid);
    const double seconds = thread.timeline.seconds_run(span);
    const bool is_pooled = tid != thread.latest.pid && !thread.code.is_python() && seconds > 0;
    count += is_pooled ? 1 : 0;
    ran += {is_pooled ? seconds : 0, seconds};
  }
  return ran.value() >= kGoodPart ? count : 0;
}

void add_file_waits(const ThreadWork& work, const Slice& slice, double fraction, Span span,
                    Ledger& ledger) {
  for (const Wait& wait : slice.waits) {
    if (!is_file_wait(wait.kind) || wait.count == 0) continue;
    const Activity activity = work.file_activity(wait);
    if (!activity.is_on_file()) continue;
    ledger.file_wait_counts[activity] += wait.count * fraction;
    ledger.longest_file_wait = std::max(ledger.longest_file_wait, to_seconds(wait.longest));
    if (is_file_output(wait.kind) || !is_sampled_in(slice, span)) continue;
    add_lengths(wait, ledger.file_waits);
    if (activity.is_reading()) add_lengths(wait, ledger.reads[activity.filesystem]);
  }
}

}  // namespace

void summarise_loader(const TaskTable& tasks, const Rank& rank, const ThreadWork& work,
                      const std::set<Tid>& reached, Span span, Ledger& ledger) {
  const auto& threads = tasks.threads;
  const auto add_waits_of = [&](Tid tid) {
    threads.at(tid).timeline.visit(span, [&](const Slice& slice, double fraction) {
      add_file_waits(work, slice, fraction, span, ledger);
    });
  };
  add_waits_of(rank.trainer);
  for (const auto& [activity, seconds] : work.of_thread(rank.trainer, span)) {
    if (activity.is_on_file()) ledger.work[activity] += seconds;
  }
  for (const Tid tid : reached) {
    if (tid == rank.trainer || rank.worker_of.contains(tid)) continue;
    add_waits_of(tid);
    add_all(ledger.work, work.of_thread(tid, span));
  }
  if (rank.workers.empty()) ledger.longest_cpu_wait = total_in_state(ledger.stall, State::cpu_wait);

  for (const Worker& worker : rank.workers) {
    const TimeByState done = work.of_worker(worker, span);
    add_all(ledger.work, done);
    ledger.pool_threads = std::max(ledger.pool_threads, pool_threads_of(worker, tasks, span));
    for (const Tid tid : worker.threads) add_waits_of(tid);

    const Thread& loop = threads.at(worker.loop);
    if (!loop.latest.exited || loop.latest.exited > span.end) {
      const Nanos lived = span.within({loop.watched_since, span.end}).length();
      if (lived > 0)
        ledger.worker_times[worker.loop] =
            times_of(done, lived, value_in(ledger.stall_by_worker, worker.loop));
    }
    if (loop.born_watched() && loop.latest.started >= span.start &&
        loop.latest.started < span.end) {
      ++ledger.worker_starts;
    }
    double waited = 0;
    loop.timeline.visit(span, [&](const Slice& slice, double fraction) {
      waited += to_seconds(cpu_waits(slice)) * fraction;
      const Nanos on_node = slice.ran + cpu_waits(slice);
      std::uint32_t sleeps = 0;
      for (const Wait& wait : slice.waits) sleeps += wait.count;
      sleeps = std::max(sleeps, 1U);
      if (slice.ran > 0 && is_sampled_in(slice, span)) {
        ledger.node_bursts.observe(on_node / sleeps, sleeps);
      }
    });
    ledger.longest_cpu_wait = std::max(ledger.longest_cpu_wait, waited);
  }
}

}  // namespace whystall
