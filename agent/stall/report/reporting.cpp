#include "stall/report/reporting.h"

#include <functional>

#include "base/maps.h"
#include "base/numbers.h"
#include "stall/report/blind_spots.h"
#include "stall/report/node_report.h"
#include "stall/verdict/verdict.h"

namespace whystall {
namespace {

// With fewer waits than this, a hop's p50 and p99 would say nothing of its spread.
constexpr std::uint64_t kFewestSamples = 10;

void add_hops(const Period& window, const RankPeriod& rank, JobReport& report) {
  report.hops = report.checkpoint_hops = {{Hop::endpoint, 0}, {Hop::ingest, 0}};
  if (rank.gpu.has_copy_times()) report.hops[Hop::gpu_transfer] = 0;
  // The network's part is absent, not 0, if time went to a mount whose network cannot be seen.
  bool sees_network = window.measured_by(kNetCollector);
  for (const auto& [blame, seconds] : rank.charges) {
    const bool is_input = blame.part == TimePart::input;
    if (!is_input && blame.part != TimePart::checkpoint) continue;
    auto& hops = is_input ? report.hops : report.checkpoint_hops;
    if (blame.hop != Hop::unattributed) hops[blame.hop] += seconds;
    if (blame.hop == Hop::unattributed && is_input) report.unattributed_seconds += seconds;
    sees_network &= blame.hop != Hop::endpoint || blame.disk != 0 || blame.peer != 0 ||
                    blame.reason == Reason::backoff;
    sees_network &= blame.reason != Reason::rpc_limit;
  }
  if (sees_network) {
    report.hops.emplace(Hop::network, 0);
    report.checkpoint_hops.emplace(Hop::network, 0);
  }
  // The most variable hop is chosen by difference, not by ratio: 10 us against 1 us holds up
  // nobody.
  double widest = 0;
  for (const auto& [hop, latencies] : rank.latencies) {
    const auto spread = spread_of(latencies, kFewestSamples);
    if (!spread) continue;
    report.spreads[hop] = *spread;
    if (spread->p99 - spread->p50 > widest) {
      widest = spread->p99 - spread->p50;
      report.most_variable_hop = hop;
    }
  }
}

std::optional<StepReport> report_steps(const Ledger& ledger) {
  if (!ledger.steps || ledger.steps->count == 0) return std::nullopt;
  const StepTimes steps = ledger.steps->within(ledger.observed);
  std::vector<Step> sorted = steps.latest;
  std::ranges::sort(sorted, {}, &Step::length);
  const auto percentile = [&](std::size_t percent) {
    return to_seconds(sorted[sorted.size() * percent / 100].length);
  };
  return StepReport{
      steps.count, ratio(steps.seconds, steps.count), {percentile(50), percentile(99)}};
}

RankReport report_rank(const Period& window, Pid pid, const RankPeriod& rank) {
  const double observed = rank.ledger.observed;
  RankReport report{pid,
                    rank.number,
                    rank.workers,
                    share(rank.stalled(), observed),
                    share(rank.checkpointing(), observed),
                    share(rank.lost(), observed),
                    rank.gpu.gpus};
  if (rank.gpu.measured > 0) report.gpu_idle_ratio = share(rank.gpu.idle, rank.gpu.measured);
  const CudaProbes probes = value_in(window.node.gpu.probes, pid);
  // Its libraries may have been unloaded since.
  const CudaCounters& calls = rank.gpu.calls;
  if (!probes.libraries.empty() || calls.copy_calls() + calls.collective_calls() + calls.syncs > 0)
    report.cuda = {probes, calls};
  for (const auto& [hop, seconds] : stall_by_hop(rank.losses))
    report.hop_loss_ratios[hop] = share(seconds, observed);
  report.steps = report_steps(rank.ledger);
  report.worker_times = rank.ledger.worker_times;
  for (const TimePart part : kTimeParts) report.time[part] = share(rank.ledger.of(part), observed);
  for (const auto& [blame, seconds] : rank.losses)
    report.losses[blame.part] += share(seconds, observed);
  return report;
}

}  // namespace

void put_worst_first(std::vector<JobReport>& jobs) {
  std::ranges::stable_sort(jobs, std::greater{},
                           [](const JobReport& job) { return job.whole.loss_ratio; });
}

Verdict judge_job(const Period& window, const JobPeriod& job, double threshold, Fixes fixes) {
  return judge({window, job, job.whole(), window.node}, threshold, fixes);
}

JobReport report_job(const Period& window, const JobPeriod& job, double threshold) {
  JobReport report;
  report.identity = job.identity;
  report.command = job.command;
  report.pids = job.loader_pids;
  report.gpus = job.gpus;

  const Pid worst = job.worst_rank();
  for (const Pid pid : job.ranks_to_judge()) {
    if (pid == worst) report.worst_rank = report.ranks.size();
    report.ranks.push_back(report_rank(window, pid, job.ranks.at(pid)));
  }
  const RankPeriod& whole = job.whole();
  report.whole = report_rank(window, worst, whole);
  report.is_in_lockstep = &whole != &job.ranks.at(worst);
  report.has_stacks = whole.has_stacks;
  report.startup_seconds = whole.startup_seconds;
  report.observed_seconds = whole.ledger.observed;
  report.cpu_denied_ratio = share(whole.ledger.cpu_denied, whole.ledger.observed);
  add_hops(window, whole, report);
  report.verdict = judge_job(window, job, threshold, Fixes::planned);
  // A step or a pod that has ended has taken its cgroups with it.
  if (!job.runs(worst)) report.verdict.leave_out_commands();
  return report;
}

Report make_report(const Period& window, double threshold,
                   const std::map<std::string, Period>& parts) {
  Report report;
  report.window_seconds = window.seconds;
  report.unix_end_seconds = to_seconds(window.unix_end);
  for (const auto& [id, job] : window.jobs) {
    const Period* part = find_in(parts, id);
    report.jobs.push_back(report_job(part ? *part : window, job, threshold));
    // Its cgroups have most likely gone with it.
    if (part && part->span.end < window.span.end) report.jobs.back().verdict.leave_out_commands();
  }
  put_worst_first(report.jobs);
  report_node(window, report);
  report.blind_spots = find_blind_spots(window, report);
  return report;
}

}  // namespace whystall
