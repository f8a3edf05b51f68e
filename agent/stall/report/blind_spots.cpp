#include "stall/report/blind_spots.h"

#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/fabric/unseen.h"

namespace whystall {
namespace {

constexpr std::string_view kUpperBound = "so the stall is an upper bound on the GPU time lost";
// NVML's samples lag, so the end of a window is often unmeasured. That alone is no blind spot.
constexpr double kSeenThroughout = 0.8;

std::optional<BlindSpot> gpu_blind_spot(const std::string& job, const RankPeriod& rank) {
  const RankGpu& use = rank.gpu;
  if (use.measured >= kSeenThroughout * rank.ledger.observed) {
    if (!use.activity_lags) return std::nullopt;
    return BlindSpot{"gpu",
                     job +
                         " has a GPU whose activity NVML reports late, so a rare, long stall may "
                         "lose more GPU time than is shown",
                     "go by the stall, which is an upper bound"};
  }
  const auto spot = [&](std::string_view why, std::string remedy) {
    return BlindSpot{"gpu", fmt::format("{} {}, {}", job, why, kUpperBound), std::move(remedy)};
  };
  if (use.gpus.empty()) return spot("is on no GPU that NVML knows of", "compare with nvidia-smi");
  if (use.is_shared) return spot("shares its GPU with another process", "give it a GPU of its own");
  return spot("has a GPU whose activity NVML did not report",
              "none under MIG; else see nvidia-smi");
}

std::optional<BlindSpot> cuda_blind_spot(const std::string& job, const RankPeriod& rank,
                                         const CudaProbes& probes) {
  const auto spot = [&](const std::string& why, std::string remedy) {
    return BlindSpot{"cuda", job + ": " + why, std::move(remedy)};
  };
  const CudaCounters& calls = rank.gpu.calls;
  if (!probes.timed && probes.see_copies) {
    return spot("copies are counted and not timed, since " + probes.obstacle,
                "set cuda.time_calls");
  }
  if (!probes.obstacle.empty() && (probes.timed || probes.libraries.empty()))
    return spot(probes.obstacle,
                "uprobes take CAP_SYS_ADMIN, a mount that answers, and no more than 128 trainers");
  if (!probes.see_copies) {
    if (rank.gpu.gpus.empty()) return std::nullopt;
    return spot("it has loaded no CUDA library that can be probed", "none");
  }
  if (calls.copy_calls() + calls.syncs == 0) {
    return spot(fmt::format("probes on {} saw no copy and no sync, which does not show that it "
                            "made none",
                            fmt::join(probes.libraries, ", ")),
                "none if it has a CUDA runtime of its own linked in; else watch for longer");
  }
  if (rank.gpu.has_all_copy_times()) return std::nullopt;
  if (rank.gpu.has_copy_times() || (rank.gpu.measured > 0 && rank.gpu.copies_judged <= 0)) {
    return spot(fmt::format("all of its calls were timed for only {} of the time, so its copies "
                            "may take longer than is shown",
                            format_percent(rank.gpu.copies_judged / rank.gpu.measured)),
                "watch for longer; calls from generated code are never timed");
  }
  if (rank.gpu.copies_judged > 0) return spot("its copies do not say which way they go", "none");
  return spot("without its GPU's activity, time in copies cannot be told from waits for kernels",
              "see the gpu collector");
}

void add_shares_exceeded(const JobPeriod& job, std::vector<BlindSpot>& spots) {
  const auto add = [&](bool applies, std::string collector, std::string_view what,
                       const std::string& effect, std::string remedy) {
    if (!applies) return;
    spots.push_back(
        {std::move(collector),
         fmt::format("{} is over its share of {}, so {}", job.identity.id, what, effect),
         std::move(remedy)});
  };
  const Thinning& thinning = job.thinning;
  const std::string alone = "diagnose it alone with --no-agent, or run fewer threads";
  add(thinning.threads > 0, "sched", "the watched threads",
      fmt::format("{} of its {}threads were not watched", thinning.threads,
                  thinning.has_lost_work ? "" : "idle "),
      alone);
  add(thinning.threads == 0 && thinning.has_lost_work, "sched", "the records",
      "some of its ranks, short-lived threads or waits were left out", alone);
  add(thinning.order, "sched", "the records", "its waits were summed, and their order was lost",
      alone);
  add(thinning.stacks, "python", "the stacks", "fewer were taken", alone);
  add(thinning.series, "recorder", "the series", "its metrics count under the workload \"other\"",
      "run fewer jobs at a time");
  add(thinning.incidents, "recorder", "the incidents", "a stall of it was not saved",
      "raise recorder.incidents_per_hour, or save it with record --last");
  add(job.is_history_cut, "recorder", "the history", "its oldest part is gone",
      "raise recorder.memory");
}

void add_shedding(const Shedding& shed, std::vector<BlindSpot>& spots) {
  struct Effect {
    const CollectorInfo& collector;
    std::string_view words;
  };
  // In the order of Detail.
  constexpr std::array<Effect, kDetails.size()> kEffects{{
      {kNetCollector, "packets were timed through this host in only some ticks"},
      {kNetCollector, "bursts of bytes on interfaces were looked for in only some ticks"},
      {kBlockCollector,
       "disks' latencies and users were measured in only some ticks, and their "
       "errors counted in only those"},
      {kNetCollector, "waits for servers were measured in only some ticks"},
      {kSchedCollector,
       "the jobs' time was measured in only some ticks, so a checkpoint may be missed or counted "
       "several times, and slow steps are not counted"},
  }};
  const std::string ceiling =
      shed.of_one_cpu ? fmt::format("its limit of {:.3g}% of any one CPU", 100 * *shed.of_one_cpu)
                      : fmt::format("its ceiling of {:.3g}% of a core", 100 * shed.ceiling);
  const auto add = [&](const CollectorInfo& collector, const std::string& why) {
    spots.push_back(
        {std::string(collector.name), why, "set a higher cpu.ceiling, or pass --no-agent"});
  };
  const std::string to_keep_under = "to keep the agent under " + ceiling + ", ";
  for (const Detail detail : kDetails) {
    const Effect& effect = kEffects.at(static_cast<std::size_t>(detail));
    if (shed.rested[detail] > 0) add(effect.collector, to_keep_under + std::string(effect.words));
  }
  if (shed.tick > kSecond)
    add(kSchedCollector, to_keep_under + "its ticks took up to " +
                             format_seconds(to_seconds(shed.tick)) + ", which can hide bursts");
  if (shed.is_over)
    add(kSchedCollector, "the agent has shed all that it can, and is over " + ceiling);
}

void add_job_blind_spots(const Period& window, const JobReport& job,
                         std::vector<BlindSpot>& spots) {
  const std::string& id = job.identity.id;
  add_shares_exceeded(window.jobs.at(id), spots);
  const RankPeriod& rank = window.jobs.at(id).ranks.at(job.worst().pid);
  if (!rank.why_no_stacks.empty()) {
    spots.push_back({"python", id + ": " + rank.why_no_stacks,
                     "none; its time is then judged by its waits alone"});
  }
  if (rank.workers == 0 && !rank.has_stacks) {
    spots.push_back({"sched", id + " has no workers, so its decoding looks like training",
                     "none, unless it is Python and the python collector can read its stacks"});
  }
  const auto& crowded_out = window.node.remote.crowded_out;
  const auto is_its = [&](const auto& entry) {
    const JobPeriod& period = window.jobs.at(id);
    return period.all_pids.contains(entry.first) || period.outsiders.contains(entry.first);
  };
  if (crowded_out && std::ranges::any_of(*crowded_out, is_its)) {
    spots.push_back({"net",
                     id + " has more connections or servers than its share of whystall's tables, "
                          "so the least used are left out or counted together",
                     "none; the servers that it waits for most keep their places"});
  }
  if (window.measured_by(kGpuCollector)) {
    if (auto spot = gpu_blind_spot(id, rank)) spots.push_back(std::move(*spot));
  }
  if (const CudaProbes* probes = find_in(window.node.gpu.probes, job.worst().pid)) {
    if (auto spot = cuda_blind_spot(id, rank, *probes)) spots.push_back(std::move(*spot));
  }
}

}  // namespace

std::vector<BlindSpot> find_blind_spots(const Period& window, const Report& report) {
  std::vector<BlindSpot> spots;
  for (const CollectorStatus& status : window.collectors) {
    if (status.state == CollectorState::active && status.reason.empty()) continue;
    const bool may_be_absent = std::ranges::any_of(kCollectors, [&](const CollectorInfo& one) {
      return one.name == status.name && one.needed == Needed::where_present;
    });
    spots.push_back({status.name, status.reason, status.remedy,
                     may_be_absent && status.state == CollectorState::unsupported});
    if (status.name == kGpuCollector.name && !report.jobs.empty())
      spots.back().why += fmt::format(", {}", kUpperBound);
  }
  if (window.node.lost_events > 0) {
    spots.push_back({"sched", format_count(window.node.lost_events, "observation") + " dropped",
                     "select fewer jobs"});
  }
  if (window.has_many_skipped_runs()) {
    spots.push_back({"net",
                     format_count(*window.node.skipped_runs, "observation") +
                         " of packets or requests skipped by the kernel",
                     "none"});
  }
  if (window.node.shedding) add_shedding(*window.node.shedding, spots);
  if (window.jobs_left_out > 0) {
    spots.push_back(
        {"sched",
         fmt::format("there are too many ranks, so {} of the users who run most are left out",
                     format_count(window.jobs_left_out, "job")),
         "select the job that you want"});
  }
  for (const JobReport& job : report.jobs) add_job_blind_spots(window, job, spots);
  std::ranges::move(fabric_blind_spots(window.node.rdma), std::back_inserter(spots));
  return spots;
}

}  // namespace whystall
