#include "stall/report/baseline.h"

#include <algorithm>

namespace whystall {
namespace {

// With less progress than this, a ratio of speeds says nothing.
constexpr double kLeastProgress = 0.01;

template <typename Match>
const JobReport* only_job(const Report& report, Match match) {
  const auto fits = [&](const JobReport& job) { return !job.verdict.idle && match(job); };
  if (std::ranges::count_if(report.jobs, fits) != 1) return nullptr;
  return &*std::ranges::find_if(report.jobs, fits);
}

const JobReport* earlier_self(const JobReport& job, const Report& report, const Report& earlier) {
  const auto has_id = [](const JobReport& one) {
    return [&one](const JobReport& other) { return other.identity.id == one.identity.id; };
  };
  if (const JobReport* same = only_job(earlier, has_id(job))) return same;
  // A job whose ID is in both reports is paired already.
  const auto is_unpaired = [&](const JobReport& one) {
    return !only_job(report, has_id(one)) || !only_job(earlier, has_id(one));
  };
  const auto runs_the_same = [&](const JobReport& one) {
    return is_unpaired(one) && one.command == job.command;
  };
  const JobReport* same = only_job(earlier, runs_the_same);
  if (same && only_job(report, runs_the_same) == &job) return same;
  const auto any = [](const JobReport&) { return true; };
  return only_job(report, any) == &job ? only_job(earlier, any) : nullptr;
}

Baseline baseline_from(const JobReport& before, const JobReport& after) {
  Baseline baseline{before.identity.id, before.command, before.observed_seconds,
                    before.whole,       before.hops,    before.verdict};
  // Without a measured GPU the whole stall counts as lost. If only one run has its GPU measured,
  // both are therefore compared by their stalls.
  const bool is_alike =
      before.whole.gpu_idle_ratio.has_value() == after.whole.gpu_idle_ratio.has_value();
  const auto loss_of = [&](const RankReport& rank) {
    return is_alike ? rank.loss_ratio
                    : 1 - rank.time.at(TimePart::compute) - rank.time.at(TimePart::other_ranks);
  };
  baseline.loss_before = loss_of(before.whole);
  baseline.loss_after = loss_of(after.whole);
  // With neither workers nor stacks, the trainer's own loading passes for its step.
  const auto is_seen_whole = [](const JobReport& job) {
    return job.has_stacks || job.whole.workers > 0;
  };
  baseline.is_measured =
      before.whole.steps && after.whole.steps && !before.verdict.hang && !after.verdict.hang;
  if (baseline.is_measured) {
    baseline.speedup = ratio(before.whole.steps->seconds, after.whole.steps->seconds);
  } else if (1 - baseline.loss_before >= kLeastProgress &&
             is_seen_whole(before) == is_seen_whole(after)) {
    baseline.speedup = (1 - baseline.loss_after) / (1 - baseline.loss_before);
  }
  return baseline;
}

}  // namespace

void compare_with_baseline(const Report& earlier, const std::string& name, Report& report) {
  for (const BlindSpot& spot : earlier.blind_spots) {
    if (spot.collector == kShortfall)
      report.blind_spots.push_back({"baseline", spot.why, spot.remedy});
  }
  for (JobReport& job : report.jobs) {
    if (job.verdict.idle) continue;  // a job that does nothing has gained nothing
    if (const JobReport* before = earlier_self(job, report, earlier)) {
      job.baseline = baseline_from(*before, job);
    } else {
      report.blind_spots.push_back({"baseline",
                                    name + " has no one job that matches " + job.identity.id,
                                    "narrow both with --job or --cgroup, or cut the baseline down "
                                    "with diagnose --from FILE --pid PID --record NEW"});
    }
  }
}

}  // namespace whystall
