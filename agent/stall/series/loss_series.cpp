#include "stall/series/loss_series.h"

#include <fmt/core.h>

#include "base/maps.h"
#include "base/text.h"

namespace whystall {
namespace {

// Ranks that share a GPU each have a part of it.
std::map<Pid, double> gpus_by_rank(const JobPeriod& job) {
  std::map<GpuIndex, double> users;
  for (const auto& [pid, rank] : job.ranks) {
    for (const GpuIndex gpu : rank.gpu.gpus) ++users[gpu];
  }
  std::map<Pid, double> gpus;
  for (const auto& [pid, rank] : job.ranks) {
    gpus[pid] = rank.gpu.gpus.empty() ? 1 : 0;
    for (const GpuIndex gpu : rank.gpu.gpus) gpus[pid] += 1 / users[gpu];
  }
  return gpus;
}

std::string label_of_value(const Fix::Value& value) {
  if (const auto* amount = std::get_if<double>(&value))
    return *amount < 1000 ? fmt::format("{:.3g}", *amount) : fmt::format("{:.0f}", *amount);
  if (const auto* word = std::get_if<std::string>(&value)) return *word;
  return std::holds_alternative<bool>(value) ? fmt::format("{}", std::get<bool>(value)) : "";
}

}  // namespace

void LossSeries::fill(const Period& tick, Nanos now, SeriesStore& store) const {
  // The series of a job that has ended stay for a while, but its GPUs are free.
  for (const auto& [labels, series] : store.of(lockstep_gpus))
    store.at(lockstep_gpus, labels).value = 0;
  for (const auto& entry : tick.jobs) {
    const std::string& id = entry.first;
    const JobPeriod& job = entry.second;
    const std::string owner = job_owner(id);
    store.note_seen(owner, now);
    const auto bill = [&](const RankPeriod& rank, double gpus) {
      const std::string basis(rank.gpu.measured > 0 ? kMeasuredGpus : kAssumedGpus);
      for (const auto& [blame, seconds] : rank.losses) {
        if (seconds * gpus <= 0) continue;
        store.at(billed, {id, std::string(info(blame.reason).name), basis}, owner).value +=
            seconds * gpus;
        if (!blame.source.empty())
          store.at(source_billed, {id, blame.source, basis}, owner).value += seconds * gpus;
      }
    };
    double in_lockstep = 0;
    for (const auto& [pid, gpus] : gpus_by_rank(job)) {
      const RankPeriod& rank = job.ranks.at(pid);
      const bool waits_for_others = rank.in_lockstep.value_or(false);
      store.at(rank_lost, {id, std::to_string(rank.label)}, owner).value += rank.lost();
      bill(waits_for_others && job.together ? *job.together : rank, gpus);
      if (waits_for_others || rank.gpu.calls.collective_calls() > 0) in_lockstep += gpus;
    }
    // The jobs that overflow into "other" are not in lockstep with each other.
    if (Series& series = store.at(lockstep_gpus, {id}, owner); !series.owner.empty())
      series.value = in_lockstep;
  }
}

void LossSeries::fill_fixes(const std::map<std::string, Verdict>& by_job,
                            SeriesStore& store) const {
  for (const auto& [job, verdict] : by_job) {
    if (verdict.fixes.empty() || verdict.causes.empty()) continue;
    const std::string owner = job_owner(job);
    const std::string reason(info(verdict.causes[0].reason).name);
    const Fix& fix = verdict.fixes[0];
    std::map<Labels, double> fixes{
        {{job, reason, fix.setting, label_of_value(fix.from), label_of_value(fix.to),
          fix.workers ? label_of_value(*fix.workers) : "",
          fix.request ? fix.request->name + "=" + fix.request->value : ""},
         fix.speedup.value_or(0)}};
    for (const auto& [labels, series] : store.of(best_fix)) {
      if (series.owner == owner && labels[1] != reason) fixes[labels] = series.value;
    }
    store.clear(best_fix, owner);
    for (const auto& [labels, speedup] : fixes) store.at(best_fix, labels, owner).value = speedup;
  }
}

}  // namespace whystall
