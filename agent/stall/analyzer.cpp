#include "stall/analyzer.h"

#include <limits>
#include <utility>

#include "base/maps.h"
#include "frame/arithmetic.h"
#include "stall/accounting/accounting.h"
#include "stall/accounting/lockstep.h"
#include "stall/accounting/tracks.h"
#include "stall/gpu/losses.h"
#include "stall/track/library_threads.h"
#include "stall/verdict/attribution.h"

namespace whystall {
namespace {

// One tick has too few probes and losses to judge a server by, so this much time before and after
// it is used as well.
constexpr Nanos kNearby = 2500 * kMillisecond;

// The share of a rank's recent loss that is still remembered a tick later.
constexpr double kLossRemembered = 0.99;

bool lives_at(const Thread& thread, Nanos time) {
  return thread.latest.started <= time && (!thread.latest.exited || thread.latest.exited >= time);
}

// The watched processes outside the job whose work a rank has lost time to.
std::set<Pid> outsiders_in(const Ledger& ledger, const TaskTable& tasks) {
  std::set<Pid> outsiders;
  for (const auto& [pid, name] : ledger.names) {
    const Process* process = find_in(tasks.processes, pid);
    if (process && process->is_outsider) outsiders.insert(pid);
  }
  return outsiders;
}

// The last is not watched itself.
std::vector<Pid> lineage_of(Pid pid, const TaskTable& tasks) {
  std::vector<Pid> lineage{pid};
  while (const Process* process = find_in(tasks.processes, lineage.back())) {
    if (std::ranges::count(lineage, process->leader.parent_pid) > 0) break;
    lineage.push_back(process->leader.parent_pid);
  }
  return lineage;
}

Thinning thinning_of(const Job& job, const NodeCounters& counters) {
  Thinning thinning{.has_lost_work = job.has_ranks_left_out};
  if (!counters.thinned) return thinning;
  for (const Pid pid : job.processes) fields::add(thinning, value_in(*counters.thinned, pid));
  return thinning;
}

// An outsider's limits hold the rank back as its own do, and its I/O is no neighbour's.
Placement placement_of(const Rank& rank, const std::set<Pid>& outsiders, const TaskTable& tasks) {
  const ProcessFacts& trainer = tasks.processes.at(rank.pid).facts;
  Placement placement{.lineage = lineage_of(rank.pid, tasks),
                      .trainers_cgroups = trainer.cgroups,
                      .network_namespace = trainer.network_namespace,
                      .allocation = allocation_of(trainer),
                      .world_size = world_size(trainer)};
  if (!trainer.pod.name.empty()) placement.pod = trainer.pod.name;
  for (const Pid pid : outsiders) {
    placement.mount_namespaces.insert(
        tasks.processes.at(pid).facts.mount_namespace.value_or(kHostMounts));
    placement.cpu_cgroups.insert(tasks.processes.at(pid).facts.cgroups.cpu);
    placement.io_cgroups.insert(tasks.processes.at(pid).facts.cgroups.io);
  }
  for (const Pid pid : rank.processes) {
    const ProcessFacts& facts = tasks.processes.at(pid).facts;
    placement.mount_namespaces.insert(facts.mount_namespace.value_or(kHostMounts));
    placement.cpu_cgroups.insert(facts.cgroups.cpu);
    placement.memory_cgroups.insert(facts.cgroups.memory);
    placement.io_cgroups.insert(facts.cgroups.io);
    // Workers may be pinned apart from their trainer, and theirs are the CPUs that matter.
    if (pid != rank.pid) placement.cpus.insert(facts.cpus.begin(), facts.cpus.end());
  }
  const std::vector<std::uint32_t>& own = tasks.processes.at(rank.pid).facts.cpus;
  if (placement.cpus.empty()) placement.cpus.insert(own.begin(), own.end());
  placement.unused_cpus.insert(own.begin(), own.end());
  std::erase_if(placement.unused_cpus, [&](auto cpu) { return placement.cpus.contains(cpu); });
  return placement;
}

// A loader starts its workers one after the other, and then the threads that feed them. So a thread
// that the trainer's process started in between parts two loaders.
std::map<std::size_t, double> stall_by_loader_size(const Rank& rank, const Ledger& ledger,
                                                   const TaskTable& tasks) {
  if (ledger.stall_by_worker.empty()) return {};
  std::map<Nanos, Tid> starts;  // with 0 for a thread
  for (const Tid tid : tasks.processes.at(rank.pid).threads)
    starts[tasks.threads.at(tid).latest.started] = 0;
  for (const Worker& worker : rank.workers) {
    const ThreadSample& loop = tasks.threads.at(worker.loop).latest;
    if (loop.pid != rank.pid) starts[loop.started] = worker.loop;
  }
  starts[kAllTime.end] = 0;
  std::map<std::size_t, double> by_size;
  std::pair<std::size_t, double> loader;
  for (const auto& [started, loop] : starts) {
    if (loop != 0) {
      loader = {loader.first + 1, loader.second + value_in(ledger.stall_by_worker, loop)};
    } else if (const auto [size, seconds] = std::exchange(loader, {}); size > 0) {
      by_size[size] += seconds;
    }
  }
  return by_size;
}

// A job's CPU seconds, by the set of CPUs on which they could have been spent.
using CpuUse = std::map<std::vector<std::uint32_t>, double>;

CpuUse cpu_use_of(const std::set<Pid>& processes, const TaskTable& tasks, Span span) {
  CpuUse use;
  for (const Pid pid : processes) {
    const Process& process = tasks.processes.at(pid);
    double& seconds = use[process.facts.cpus];
    for (const Tid tid : process.threads)
      seconds += tasks.threads.at(tid).timeline.seconds_run(span);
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

std::optional<std::set<Pid>> hidden_from_owner(const Tracker& tracker, const Job& job,
                                               const JobPeriod& period,
                                               const NodeCounters& counters) {
  const TaskTable& tasks = tracker.tasks();
  const Owner owner = period.owner();
  std::set<Pid> hidden;
  for (const auto& [trainer, rank] : period.ranks) {
    for (const auto& [id, name] : rank.ledger.names) {  // of a process, or of one of its threads
      const Thread* thread = find_in(tasks.threads, id);
      const Pid pid = thread ? thread->latest.pid : id;
      const Process* process = find_in(tasks.processes, pid);
      if (!process || job.processes.contains(pid)) continue;
      if (process->is_outsider ? !owner.may_know_of(process->facts) : !owner.owns(process->facts))
        hidden.insert(id);
    }
  }
  for (const auto& [filesystem, daemon] : counters.remote.fuse_daemons) hidden.erase(daemon);
  return hidden.empty() ? std::nullopt : std::optional(std::move(hidden));
}

JobPeriod account_job(const Tracker& tracker, const Job& job, Span span,
                      const NodeCounters& counters, std::map<Pid, RankCourse>& courses) {
  const TaskTable& tasks = tracker.tasks();
  JobPeriod result{job.identity, job.command, {}, job.processes, {}};
  result.user = job.user;
  result.thinning = thinning_of(job, counters);
  const CpuUse cpu_use = cpu_use_of(job.processes, tasks, span);
  for (const Rank& rank : job.ranks) {
    RankPeriod period;
    period.ledger = account(tracker, job, rank, span, counters, [&](Span part, const auto& split) {
      if (rank.in_lockstep && job.ranks.size() > 1) courses[rank.pid].add(part, split);
    });
    if (period.ledger.observed <= 0) continue;
    period.number = rank.number;
    period.label = rank.label;
    period.in_lockstep = rank.in_lockstep;
    const Process& process = tasks.processes.at(rank.pid);
    const Thread& trainer = tasks.threads.at(rank.trainer);
    period.has_loader = rank.has_loader || trainer.code.takes_batches();
    period.has_stacks = trainer.is_clocked;
    period.seconds_without_step = to_seconds(trainer.steps.overdue_for(span.end));
    period.why_no_stacks = process.why_no_stacks;
    period.gpu.has_context = process.has_cuda_context;
    if (rank.training)
      period.startup_seconds = to_seconds(Span{process.launched, rank.training->start}.length());
    const std::set<Pid> outsiders = outsiders_in(period.ledger, tasks);
    result.outsiders.insert(outsiders.begin(), outsiders.end());
    period.placement = placement_of(rank, outsiders, tasks);
    period.stall_by_loader_size = stall_by_loader_size(rank, period.ledger, tasks);
    if (!period.ledger.lost_to_thread.empty()) {
      const Thread* thread =
          find_in(tasks.threads, largest_first(period.ledger.lost_to_thread)[0].first);
      period.worker_name = thread ? thread->latest.name : "";
    }
    period.job_cpu_seconds =
        cpu_seconds_on(period.placement.cpus, cpu_use) +
        cpu_seconds_on(period.placement.cpus, cpu_use_of(outsiders, tasks, span));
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
  result.hidden = hidden_from_owner(tracker, job, result, counters);
  return result;
}

// The counters to keep for judging servers over several ticks. A mount's waits are among them
// because they are compared with its daemon's waits or its NFS calls, which must be of the same
// ticks.
NodeCounters remote_part_of(const NodeCounters& tick, const std::map<DeviceId, Mount>& mounts) {
  NodeCounters part{.remote = tick.remote};
  // Lustre and GPFS may say only in another tick that they use RDMA.
  const auto may_use_rdma = [](const auto& entry) {
    return entry.second.over_rdma || entry.second.type == "lustre" || entry.second.type == "gpfs";
  };
  if (std::ranges::any_of(mounts, may_use_rdma)) part.rdma = tick.rdma;
  for (const auto& [key, waits] : tick.file_waits) {
    const auto calls = tick.remote.rpc.lower_bound({key.filesystem});
    const bool has_calls =
        calls != tick.remote.rpc.end() && calls->first.filesystem == key.filesystem;
    if (has_calls || tick.remote.fuse_daemons.contains(key.filesystem))
      part.file_waits[key] = waits;
  }
  return part;
}

bool may_wait_for_a_server(const Ledger& ledger) {
  return !ledger.checkpoint.empty() || std::ranges::any_of(ledger.stall, [](const auto& entry) {
    return entry.first.is_on_file() || entry.first.state == State::socket ||
           entry.first.state == State::backoff;
  });
}

}  // namespace

NodeCounters Analyzer::remote_ticks_around(Span span) const {
  NodeCounters sum;
  for (const auto& [tick, counters] : remote_ticks_) {
    if (tick.end > span.start - kNearby && tick.start < span.end + kNearby) append(sum, counters);
  }
  return sum;
}

void Analyzer::settle(Period& period) const {
  if (tracker_.jobs().empty() || period.node.rested(Detail::scheduler)) return;
  const Span span = period.span;
  period.jobs_left_out = tracker_.jobs_left_out();
  period.mounts = tracker_.mounts();   // more may have been named since
  std::optional<NodeCounters> nearby;  // costly with many peers, so added up only when needed
  const NodeCounters none;
  for (const Job& job : tracker_.jobs()) {
    std::map<Pid, RankCourse> courses;
    JobPeriod accounted = account_job(tracker_, job, span, period.node, courses);
    if (accounted.ranks.empty()) continue;
    for (auto& [pid, rank] : accounted.ranks) {
      if (!nearby && may_wait_for_a_server(rank.ledger)) nearby = remote_ticks_around(span);
      rank.surroundings = surroundings_of(rank, period);
      Attribution attribution = attribute({period, accounted, rank, nearby ? *nearby : none});
      rank.charges = std::move(attribution.charges);
      rank.latencies = std::move(attribution.latencies);
      rank.undecided = std::move(attribution.undecided);
    }
    weigh_gpu_losses({gpus_, period.node.gpu, span}, job, accounted);
    if (!courses.empty()) accounted.together = in_lockstep(accounted.ranks, courses);
    hangs_.charge(span, accounted);
    add_up_gpus(job, accounted);
    period.jobs[job.identity.id] = std::move(accounted);
    if (with_tracks_) add_tracks(tracker_, job, period);
  }
}

void Analyzer::choose_counted_ranks(Period& period) {
  const auto before = std::exchange(recent_losses_, {});
  for (auto& [id, job] : period.jobs) {
    std::map<Pid, const RankPeriod*> candidates;
    if (job.together) candidates[0] = &*job.together;
    for (const auto& [pid, rank] : job.ranks) candidates[pid] = &rank;
    double most = -1;
    for (const auto& [pid, rank] : candidates) {
      const double lost = value_in(before, std::pair(id, pid));
      recent_losses_[{id, pid}] = kLossRemembered * lost + rank->lost();
      if (lost <= most) continue;
      most = lost;
      job.counted_rank = pid;
    }
  }
}

const Period& Analyzer::preview() const {
  if (preview_) return *preview_;
  if (unsettled_.empty()) return preview_.emplace();
  Period& period = preview_.emplace(unsettled_.back());
  settle(period);
  return period;
}

// A first guess at the ranks may drop the real one for a tick, which would leave a gap in its
// steps.
void Analyzer::note_trainers(Nanos now) {
  constexpr Nanos kKeptFor = 1500 * kMillisecond;
  for (const Job& job : tracker_.jobs()) {
    for (const Rank& rank : job.ranks) {
      if (!tracker_.tasks().threads.at(rank.trainer).latest.exited)
        trainers_[rank.pid] = {rank.trainer, now};
    }
  }
  std::erase_if(trainers_, [&](const auto& entry) { return entry.second.until + kKeptFor < now; });
}

Roles Analyzer::roles() const {
  Roles roles;
  for (const Job& job : tracker_.jobs()) {
    for (const Rank& rank : job.ranks) {
      if (tracker_.tasks().threads.at(rank.trainer).latest.exited) continue;
      roles.ranks.insert(rank.pid);
    }
  }
  for (const auto& [pid, trainer] : trainers_) roles.stacks.trainers.insert(trainer.tid);
  for (const auto& [pid, process] : tracker_.tasks().processes) {
    if (process.leader.name == kWorkerName) roles.stacks.unwanted.insert(pid);
  }
  roles.stacks.inspected = Hangs::to_inspect(tracker_, previous_time_.value_or(0));
  return roles;
}

std::vector<Period> Analyzer::add(Frame frame) {
  tracker_.add(frame);
  note_trainers(frame.time);
  gpus_.add(frame);
  latest_ = {};
  latest_.unix_end = frame.unix_time;
  latest_.mounts = tracker_.mounts();
  latest_.collectors = std::move(frame.collectors);
  if (previous_time_) {
    latest_.span = {*previous_time_, frame.time};
    latest_.seconds = to_seconds(latest_.span.length());
    latest_.node = change_between(previous_counters_, frame.node);
    stand_ins_.fill_node(latest_);
    slowdowns_.add(frame.rdma_samples, latest_.node.rdma);
    if (!latest_.node.rested(Detail::scheduler)) hangs_.update(tracker_, latest_);
    unsettled_.push_back(latest_);
    remote_ticks_.emplace_back(latest_.span, remote_part_of(latest_.node, latest_.mounts));
  }
  previous_time_ = frame.time;
  previous_counters_ = std::move(frame.node);
  return settle_until(frame.time - hindsight_);
}

std::vector<Period> Analyzer::finish() {
  std::vector<Period> settled = settle_until(std::numeric_limits<Nanos>::max());
  if (auto held = stand_ins_.take_held(); held && held->span.end > digested_until_)
    settled.push_back(std::move(*held));
  return settled;
}

std::vector<Period> Analyzer::settle_until(Nanos time) {
  preview_.reset();
  std::vector<Period> settled;
  for (; !unsettled_.empty() && unsettled_.front().span.end <= time; unsettled_.pop_front()) {
    const Span span = unsettled_.front().span;
    settle(unsettled_.front());
    auto period = stand_ins_.fill_jobs(std::move(unsettled_.front()), tracker_);
    while (remote_ticks_.front().first.end <= span.end - kNearby) remote_ticks_.pop_front();
    tracker_.release_before(span.end);
    gpus_.drop_before(span.end);
    if (!period) continue;
    choose_counted_ranks(*period);
    period->node.thinned.reset();  // the jobs have it now
    if (span.end > digested_until_) settled.push_back(std::move(*period));
  }
  return settled;
}

}  // namespace whystall
