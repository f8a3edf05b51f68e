#include "analysis/stall/verdict.h"

#include <fmt/core.h>

#include "analysis/stall/explain.h"
#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

// Shares of the time lost.
constexpr double kWorthNaming = 0.2;
constexpr double kNegligible = 0.1;
constexpr double kClearWinner = 0.6;
constexpr double kLikelyWinner = 0.4;

// Shares of the time watched.
constexpr double kWorthMentioning = 0.1;
constexpr double kDidNotRun = 0.0005;
constexpr double kNearlyAlways = 0.9;
constexpr double kLittleHeadroom = 0.7;

constexpr double kNearThreshold = 0.2;  // relative to the threshold
constexpr double kShortWindowSeconds = 1.5;

double lost_seconds(const RankPeriod& rank) { return rank.stalled() + rank.checkpointing(); }

std::map<Reason, double> by_reason(const RankPeriod& rank) {
  std::map<Reason, double> seconds;
  for (const auto& [blame, charged] : rank.charges) seconds[blame.reason] += charged;
  return seconds;
}

std::vector<Cause> rank_causes(const Scene& scene) {
  std::vector<Cause> causes;
  const auto blames = largest_first(scene.rank.charges);
  for (const auto& [reason, seconds] : largest_first(by_reason(scene.rank))) {
    Cause cause{reason, {}, seconds, share(seconds, lost_seconds(scene.rank)), {}, {}};
    if (!causes.empty() && cause.share < kWorthNaming) break;
    const Blame& blame = std::ranges::find(blames, cause.reason, [](const auto& entry) {
                           return entry.first.reason;
                         })->first;
    cause.subject = blame.subject;
    explain_storage(scene, blame, cause);
    explain_node(scene, blame, cause);
    causes.push_back(std::move(cause));
  }
  return causes;
}

// The disk that the rank waited on most, during stalls or not.
std::optional<Activity> main_disk(const Ledger& ledger) {
  for (const auto& [activity, seconds] : largest_first(ledger.work)) {
    if (activity.disk != 0) return activity;
  }
  return std::nullopt;
}

// Only what was measured can be ruled out.
std::vector<std::string> rule_out(const Scene& scene, const std::vector<Cause>& causes) {
  const auto seconds = by_reason(scene.rank);
  const auto is_clear = [&](std::initializer_list<Reason> reasons) {
    double total = 0;
    for (const Reason reason : reasons) total += value_in(seconds, reason);
    return total < kNegligible * lost_seconds(scene.rank);
  };
  const bool limits_known = scene.period.measured_by(kCgroupCollector);
  const auto disk = main_disk(scene.rank.ledger);
  // Stacked devices have no requests of their own to measure.
  const bool disks_known =
      disk && weigh_disk(scene, disk->disk, disk->doing == Doing::write).device_seconds > 0;

  std::vector<std::string> cleared;
  using enum Reason;
  if (is_clear({slow_device, noisy_neighbour, slow_filesystem, unresponsive, slow_write})) {
    // Under memory pressure the disk is busy, but only as a victim.
    if (disks_known && causes[0].reason == io_limit) {
      cleared.push_back(fmt::format("the disk ({} busy)",
                                    format_percent(weigh_disk(scene, disk->disk, false).busy)));
    } else if (is_clear({memory_pressure, slow_metadata})) {
      cleared.emplace_back("storage");
    }
  } else if (disks_known && is_clear({noisy_neighbour})) {
    cleared.push_back("other users of " + scene.disk_name(disk->disk));
  }
  if (limits_known && disks_known && is_clear({io_limit})) {
    cleared.emplace_back("an I/O limit");
  }
  if (is_clear({cpu_quota, cpu_contention, cpu_bound})) {
    cleared.emplace_back("CPU");
  } else {
    if (limits_known && is_clear({cpu_quota})) cleared.emplace_back("a CPU quota");
    if (is_clear({cpu_contention})) cleared.emplace_back("other users of the CPUs");
  }
  if (limits_known && is_clear({memory_pressure})) cleared.emplace_back("memory");
  if (is_clear({slow_metadata})) cleared.emplace_back("metadata");
  return cleared;
}

std::vector<std::string> notes_on(const Scene& scene, bool healthy) {
  const Ledger& ledger = scene.rank.ledger;
  std::vector<std::string> notes;
  if (const auto disk = main_disk(ledger); healthy && disk) {
    if (const double busy = weigh_disk(scene, disk->disk, false).busy; busy >= kLittleHeadroom) {
      notes.push_back(fmt::format("{} is {} busy, but prefetch hides it; there is little headroom",
                                  scene.disk_name(disk->disk), format_percent(busy)));
    }
  }
  if (const Tid worker = straggler(scene.rank); !healthy && worker != 0) {
    notes.push_back(fmt::format(
        "one worker of {} (ID {}) causes {} of the stall, since batches arrive in order",
        scene.rank.workers, worker,
        format_percent(share(ledger.stall_by_worker.at(worker), scene.rank.stalled()))));
  }
  if (const double denied = share(ledger.cpu_denied, ledger.observed); denied >= kWorthMentioning) {
    notes.push_back(fmt::format("apart from the stall, the trainer waits for a CPU {} of the time",
                                format_percent(denied)));
  }
  if (const double other = share(ledger.other_waits, ledger.observed); other >= kWorthMentioning) {
    notes.push_back(
        fmt::format("the trainer waits {} of the time for something other than its loader, such "
                    "as a GPU or other ranks",
                    format_percent(other)));
  }
  return notes;
}

Verdict idle_verdict() {
  return {.idle = true,
          .causes = {{.subject = {},
                      .evidence = {"the process hardly ran, and no data loader was seen"},
                      .advice = {"select the training process itself, or watch for longer"}}}};
}

Verdict hung_verdict() {
  return {
      .causes = {
          {.subject = {},
           .evidence =
               {"the trainer made no progress, yet its workers wait for neither a CPU nor a file"},
           .advice = {"look for a deadlock or a hung collective: py-spy dump shows where each "
                      "process is"}}}};
}

Confidence confidence_in(const Scene& scene, const Verdict& verdict, double threshold) {
  const Ledger& ledger = scene.rank.ledger;
  const double lost = share(lost_seconds(scene.rank), ledger.observed);
  bool doubtful = std::abs(lost - threshold) < kNearThreshold * threshold ||
                  ledger.observed < kShortWindowSeconds || scene.period.node.lost_events > 0;
  if (verdict.healthy) {
    if (scene.rank.workers > 0) return doubtful ? Confidence::medium : Confidence::high;
    // Those waits could be for a loader that we failed to recognise.
    return ledger.other_waits > threshold * ledger.observed ? Confidence::low : Confidence::medium;
  }
  const Cause& first = verdict.causes[0];
  if (first.reason == Reason::unknown || first.share < kLikelyWinner) return Confidence::low;
  doubtful |= !scene.period.measured_by(kCgroupCollector) ||
              (first.reason == Reason::slow_device && !scene.period.measured_by(kBlockCollector));
  return doubtful || first.share < kClearWinner ? Confidence::medium : Confidence::high;
}

}  // namespace

Verdict judge(const Scene& scene, double threshold) {
  const Ledger& ledger = scene.rank.ledger;
  Verdict verdict;
  verdict.healthy = lost_seconds(scene.rank) < threshold * ledger.observed;
  if (verdict.healthy && ledger.ran < kDidNotRun * ledger.observed) {
    if (scene.rank.workers == 0) return idle_verdict();
    if (ledger.other_waits > kNearlyAlways * ledger.observed) return hung_verdict();
  }
  if (!verdict.healthy) {
    verdict.causes = rank_causes(scene);
    verdict.ruled_out = rule_out(scene, verdict.causes);
  }
  verdict.notes = notes_on(scene, verdict.healthy);
  verdict.confidence = confidence_in(scene, verdict, threshold);
  return verdict;
}

}  // namespace whystall
