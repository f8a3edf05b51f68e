#include "stall/gpu/losses.h"

#include "base/maps.h"
#include "stall/gpu/copies.h"

namespace whystall {
namespace {

// NVML cannot say whose kernels kept a GPU busy.
bool is_shared(const GpuContext& context, GpuIndex gpu, std::uint64_t own, const JobPeriod& job) {
  const GpuCounters* counters = find_in(context.counters.devices, gpu);
  return counters && std::ranges::any_of(counters->processes, [&](const auto& user) {
           return !job.all_pids.contains(user.first) && is_real_holding(user.second, own);
         });
}

// The mean over the rank's GPUs.
std::optional<double> busy_share_of(const GpuContext& context, Pid pid, const JobPeriod& job,
                                    RankGpu& use) {
  double busy = 0;
  bool is_known = true;
  for (const auto& [gpu, memory] : context.timeline.gpus_of(pid)) {
    use.gpus.insert(gpu);
    use.is_shared |= is_shared(context, gpu, memory, job);
    use.activity_lags |= context.timeline.lags(gpu, context.tick);
    const auto one = context.timeline.busy_share(gpu, context.tick);
    is_known &= one.has_value();
    busy += one.value_or(0);
  }
  if (use.gpus.empty() || use.is_shared || !is_known) return std::nullopt;
  return ratio(busy, use.gpus.size());
}

CopyTime trainers_copy_time(const GpuContext& context, const Rank& rank, RankPeriod& period) {
  const CudaProbes* probes = find_in(context.counters.probes, rank.pid);
  if (!probes || !probes->see_copies || !probes->timed) return {};
  RankGpu& use = period.gpu;
  const Span all_timed = context.tick.within({probes->all_timed_since.value_or(0), kAllTime.end});
  use.copies_judged = use.measured * ratio(all_timed.length(), context.tick.length());
  const CudaCounters calls = value_in(context.counters.calls, rank.trainer);
  // Copies to several GPUs go side by side.
  const GpuCounters* gpu =
      use.gpus.size() == 1 ? find_in(context.counters.devices, *use.gpus.begin()) : nullptr;
  const double stalled = period.stalled() + period.checkpointing();
  CopyTime time = estimate_copy_time(
      {calls, gpu ? gpu->link : PcieLink{}, use.measured - use.idle, use.idle, stalled});
  // A copy from a mapped file waits for that file, which is a stall already.
  time.seconds = std::min(time.seconds, period.ledger.compute);
  return time;
}

void weigh_rank(const GpuContext& context, const Rank& rank, JobPeriod& job) {
  RankPeriod& period = job.ranks.at(rank.pid);
  RankGpu& use = period.gpu;
  for (const auto& [tid, calls] : context.counters.calls) {
    if (calls.pid == rank.pid) use.calls += calls;
  }
  period.losses = period.charges;
  const auto busy = busy_share_of(context, rank.pid, job, use);
  if (!busy) return;
  use.measured = period.ledger.observed;
  use.idle = use.measured * (1 - *busy);

  // Copies get the idle time first, and stalls the rest. If a copy had to wait for kernels, the GPU
  // was still working through the stall before it.
  const CopyTime copies = trainers_copy_time(context, rank, period);
  const double exposed = share(use.idle - copies.seconds, period.lost());
  for (auto& [blame, seconds] : period.losses) seconds *= exposed;
  std::erase_if(period.losses, [](const auto& entry) { return entry.second <= 0; });
  if (copies.seconds > 0) {
    const Blame blame{Reason::slow_copy, Hop::gpu_transfer, gpu_name(*use.gpus.begin())};
    period.ledger.stall[{State::copy}] += copies.seconds;
    period.ledger.compute -= copies.seconds;
    period.charges[blame] += copies.seconds;
    period.losses[blame] += copies.seconds;
    use.copying = copies.seconds;
    use.certain_copying = std::min(copies.certain, copies.seconds);
  }
  use.lost = period.lost();
}

}  // namespace

// A GPU that waits for a late rank inside a collective looks busy, and has lost as much.
void add_up_gpus(const Job& job, JobPeriod& period) {
  std::map<GpuIndex, const RankPeriod*> worst_users;
  std::set<GpuIndex> in_lockstep;
  const RankPeriod* slowest =
      period.together && period.together->gpu.measured > 0 ? &*period.together : nullptr;
  const auto keep_worse = [](const RankPeriod*& kept, const RankPeriod& rank) {
    if (!kept || rank.gpu.lost > kept->gpu.lost) kept = &rank;
  };
  for (const Rank& roles : job.ranks) {
    const RankPeriod* rank = find_in(period.ranks, roles.pid);
    if (!rank || rank->gpu.measured <= 0) continue;
    for (const GpuIndex gpu : rank->gpu.gpus) keep_worse(worst_users[gpu], *rank);
    if (!roles.in_lockstep && rank->gpu.calls.collective_calls() == 0) continue;
    in_lockstep.insert(rank->gpu.gpus.begin(), rank->gpu.gpus.end());
    keep_worse(slowest, *rank);
  }
  for (auto [gpu, rank] : worst_users) {
    period.gpus.indices.insert(gpu);
    period.gpus.measured += rank->gpu.measured;
    const double idle = rank->gpu.idle;
    if (in_lockstep.contains(gpu)) keep_worse(rank, *slowest);
    period.gpus.idle_otherwise += std::max(idle - rank->gpu.lost, 0.0);
    for (const auto& [blame, seconds] : rank->losses) {
      (blame.part == TimePart::checkpoint ? period.gpus.lost_saving
                                          : period.gpus.lost[blame.hop]) += seconds;
    }
  }
}

void weigh_gpu_losses(const GpuContext& context, const Job& job, JobPeriod& period) {
  for (const Rank& rank : job.ranks) {
    if (period.ranks.contains(rank.pid)) weigh_rank(context, rank, period);
  }
}

}  // namespace whystall
