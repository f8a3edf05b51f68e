#include "analysis/analyzer.h"

#include <limits>

#include "analysis/stall/accounting.h"
#include "analysis/stall/attribution.h"
#include "base/maps.h"

namespace whystall {
namespace {

constexpr Nanos kNearby = 2500 * kMillisecond;

bool lives_at(const Thread& thread, Nanos time) {
  return thread.latest.started <= time && (!thread.latest.exited || thread.latest.exited >= time);
}

Placement placement_of(const Rank& rank, const TaskTable& tasks) {
  Placement placement;
  for (const Pid pid : rank.processes) {
    const ProcessFacts& facts = tasks.processes.at(pid).facts;
    placement.cpu_cgroups.insert(facts.cgroups.cpu);
    placement.memory_cgroups.insert(facts.cgroups.memory);
    placement.io_cgroups.insert(facts.cgroups.io);
    // Workers may be pinned apart from their trainer, and theirs are the CPUs that matter.
    if (pid != rank.pid) placement.cpus.insert(facts.cpus.begin(), facts.cpus.end());
  }
  const std::vector<std::uint32_t>& own = tasks.processes.at(rank.pid).facts.cpus;
  if (placement.cpus.empty()) placement.cpus.insert(own.begin(), own.end());
  return placement;
}

// By the set of CPUs that it could have been spent on.
using CpuUse = std::map<std::vector<std::uint32_t>, double>;

CpuUse cpu_use_of(const Job& job, const TaskTable& tasks, Span span) {
  CpuUse use;
  for (const Pid pid : job.processes) {
    const Process& process = tasks.processes.at(pid);
    double& seconds = use[process.facts.cpus];
    for (const Tid tid : process.threads) {
      tasks.threads.at(tid).timeline.visit(span, [&](const Slice& slice, double fraction) {
        seconds += to_seconds(slice.ran) * fraction;
      });
    }
  }
  return use;
}

double cpu_seconds_on(const std::set<std::uint32_t>& cpus, const CpuUse& use) {
  double total = 0;
  for (const auto& [allowed, seconds] : use) {
    const auto shared =
        std::ranges::count_if(allowed, [&](auto cpu) { return cpus.contains(cpu); });
    total += allowed.empty() ? seconds : seconds * ratio(shared, allowed.size());
  }
  return total;
}

JobPeriod account_job(const Tracker& tracker, const Job& job, Span span,
                      const RemoteCounters& remote) {
  const TaskTable& tasks = tracker.tasks();
  JobPeriod result{job.identity, job.command, {}, job.processes, {}};
  const CpuUse cpu_use = cpu_use_of(job, tasks, span);
  for (const Rank& rank : job.ranks) {
    RankPeriod period;
    period.ledger = account(tracker, rank, span, remote);
    if (period.ledger.observed <= 0) continue;
    period.number = rank.number;
    period.label = rank.label;
    period.placement = placement_of(rank, tasks);
    period.job_cpu_seconds = cpu_seconds_on(period.placement.cpus, cpu_use);
    for (const Worker& worker : rank.workers) {
      period.workers += lives_at(tasks.threads.at(worker.loop), span.end) ? 1U : 0U;
    }
    for (const Pid pid : rank.processes) {
      const Thread* leader = find_in(tasks.threads, pid);
      if (pid == rank.pid || (leader && lives_at(*leader, span.end))) {
        result.loader_pids.push_back(pid);
      }
    }
    result.ranks[rank.pid] = std::move(period);
  }
  return result;
}

// A mount's waits are set against its daemon's or its calls', so both must be of the same ticks.
NodeCounters remote_part_of(const NodeCounters& tick) {
  NodeCounters part{.remote = tick.remote};
  for (const auto& [key, waits] : tick.file_waits) {
    const auto calls = tick.remote.rpc.lower_bound({key.filesystem});
    const bool has_calls =
        calls != tick.remote.rpc.end() && calls->first.filesystem == key.filesystem;
    if (has_calls || tick.remote.fuse_daemons.contains(key.filesystem))
      part.file_waits[key] = waits;
  }
  return part;
}

}  // namespace

void Analyzer::settle(Span span, Period& period) const {
  if (tracker_.jobs().empty()) return;
  period.mounts = tracker_.mounts();  // more may have been named since
  NodeCounters nearby;
  for (const auto& [tick, counters] : remote_ticks_) {
    if (tick.end > span.start - kNearby && tick.start < span.end + kNearby)
      append(nearby, counters);
  }
  for (const Job& job : tracker_.jobs()) {
    JobPeriod accounted = account_job(tracker_, job, span, period.node.remote);
    if (accounted.ranks.empty()) continue;
    for (auto& [pid, rank] : accounted.ranks) {
      Attribution attribution = attribute({period, accounted, rank, nearby});
      rank.charges = std::move(attribution.charges);
      rank.latencies = std::move(attribution.latencies);
      rank.undecided = std::move(attribution.undecided);
    }
    period.jobs[job.identity.id] = std::move(accounted);
  }
}

Period Analyzer::preview() const {
  if (unsettled_.empty()) return {};
  auto [span, period] = unsettled_.back();
  settle(span, period);
  return period;
}

std::vector<Period> Analyzer::add(Frame frame) {
  tracker_.add(frame);
  latest_ = {};
  latest_.unix_end = frame.unix_time;
  latest_.mounts = tracker_.mounts();
  latest_.collectors = std::move(frame.collectors);
  if (previous_time_) {
    latest_.seconds = to_seconds(frame.time - *previous_time_);
    latest_.node = change_between(previous_counters_, frame.node);
    unsettled_.emplace_back(Span{*previous_time_, frame.time}, latest_);
    remote_ticks_.emplace_back(unsettled_.back().first, remote_part_of(latest_.node));
  }
  previous_time_ = frame.time;
  previous_counters_ = std::move(frame.node);
  return settle_until(frame.time - hindsight_);
}

std::vector<Period> Analyzer::finish() { return settle_until(std::numeric_limits<Nanos>::max()); }

std::vector<Period> Analyzer::settle_until(Nanos time) {
  std::vector<Period> settled;
  for (; !unsettled_.empty() && unsettled_.front().first.end <= time; unsettled_.pop_front()) {
    auto& [span, period] = unsettled_.front();
    settle(span, period);
    while (remote_ticks_.front().first.end <= span.end - kNearby) remote_ticks_.pop_front();
    tracker_.release_before(span.end);
    settled.push_back(std::move(period));
  }
  return settled;
}

}  // namespace whystall
