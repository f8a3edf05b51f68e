#include "stall/verdict/verdict.h"

#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"
#include "stall/fixes/fixes.h"
#include "stall/fixes/pauses.h"
#include "stall/gpu/doubts.h"
#include "stall/verdict/code.h"
#include "stall/verdict/doubts.h"
#include "stall/verdict/explain.h"
#include "stall/verdict/parallel.h"

namespace whystall {
namespace {

// Shares of the time lost.
constexpr double kWorthNaming = 0.2;   // fixing a further cause with less would gain little
constexpr double kNegligible = 0.1;    // some time lands on most reasons, so "ruled out" is not 0
constexpr double kClearWinner = 0.6;   // for high confidence: well ahead of all the others together
constexpr double kLikelyWinner = 0.4;  // for medium confidence: below it no reason stands out
// Waits for servers must be this much of the loss before the server, the network or the node is
// ruled out. With less, even the guilty one of the three could look negligible.
constexpr double kWorthSplitting = 2 * kNegligible;

// Shares of the time watched.
constexpr double kWorthMentioning = 0.1;  // for a note: as much as a stall needs by default
constexpr double kLittleHeadroom = 0.7;  // a disk this busy could not feed a job half as fast again

// A loss within this share of the threshold might fall on its other side in the next window.
constexpr double kNearThreshold = 0.2;
// A shorter window has only one whole tick.
constexpr double kShortWindowSeconds = 1.5;

// Largest first, except that the first is the largest reason of the largest cause. A cause that is
// split among several reasons would otherwise lose to a smaller one. A hang that goes on comes
// before all.
std::vector<std::pair<Reason, double>> ranked_reasons(const RankPeriod& rank) {
  auto reasons = largest_first(rank.lost_by_reason());
  std::map<std::string_view, double> by_cause;
  for (const auto& [reason, seconds] : reasons) by_cause[info(reason).cause] += seconds;
  const auto leader = std::ranges::max_element(reasons, {}, [&](const auto& entry) {
    return std::pair(rank.hangs && entry.first == rank.last_hang->reason,
                     by_cause[info(entry.first).cause]);
  });
  if (leader != reasons.end()) std::rotate(reasons.begin(), leader, leader + 1);
  return reasons;
}

std::vector<Cause> rank_causes(const RankPeriod& rank) {
  std::vector<Cause> causes;
  for (const auto& [reason, seconds] : ranked_reasons(rank)) {
    Cause cause{reason, {}, seconds, share(seconds, rank.lost()), {}, {}};
    if (!causes.empty() && (cause.share < kWorthNaming || rank.hangs)) break;
    causes.push_back(std::move(cause));
  }
  return causes;
}

// Whether the traffic could not tell the server from the network, and no probe has done so either.
bool is_a_guess(const RankContext& context, const Blame& blame) {
  if (blame.peer == 0) return false;
  const PeerEvidence evidence = evidence_behind(context, blame);
  if (blame.reason == Reason::unresponsive)
    return !evidence.probes || evidence.probes->answers.count() == 0;
  return evidence.needs_probes && evidence.source == RttSource::guess;
}

// Less than this is no cause, even if all that is unknown should belong to it. Overhead is not
// divided among resources, so it could belong to any too.
double negligible_loss(const RankPeriod& rank) {
  double undivided = 0;
  for (const auto& [blame, seconds] : rank.losses)
    undivided += blame.reason == Reason::unknown || blame.part == TimePart::overhead ? seconds : 0;
  return kNegligible * rank.lost() - undivided;
}

// If the rank waits for servers, rules out the hops that have next to none of that wait.
void rule_out_remote_hops(const RankContext& context, std::vector<std::string>& cleared) {
  std::map<Hop, double> hops;
  for (const auto& [blame, seconds] : context.rank.losses) {
    if (blame.peer == 0) continue;
    if (is_a_guess(context, blame)) return;
    hops[blame.hop] += seconds;
  }
  const double negligible = negligible_loss(context.rank);
  if (total_of(hops) < kWorthSplitting * context.rank.lost()) return;
  if (hops[Hop::endpoint] < negligible) cleared.emplace_back("the server");
  if (hops[Hop::network] < negligible) cleared.emplace_back("the network");
  if (hops[Hop::ingest] < negligible) cleared.emplace_back("this node's network stack");
}

// The same for GPFS, which times its network, and for one target of Lustre's.
void rule_out_parallel_hop(const RankContext& context, const Blame& first,
                           std::vector<std::string>& cleared) {
  const bool blames_server = first.reason == Reason::slow_server;
  const LustreClient* lustre = lustre_client(context, first.filesystem);
  const bool is_split = lustre ? blames_server && has_quick_sibling(*lustre, first.subject)
                               : gpfs_client(context, first.filesystem) &&
                                     (blames_server || first.hop == Hop::network);
  if (!is_split || first.reason == Reason::rdma) return;
  double on_other_side = 0;
  for (const auto& [blame, seconds] : context.rank.losses) {
    if (blame.peer != 0) return;
    const bool is_unplaced = info(blame.reason).hop_basis == HopBasis::whole_wait;
    if (is_unplaced || blame.hop == (blames_server ? Hop::network : Hop::endpoint))
      on_other_side += seconds;
  }
  if (on_other_side < negligible_loss(context.rank))
    cleared.emplace_back(blames_server ? "the network" : "the server");
}

// The disk that the rank waited on most, during stalls or not.
std::optional<Activity> main_disk(const Ledger& ledger) {
  for (const auto& [activity, seconds] : largest_first(ledger.work)) {
    if (activity.disk != 0) return activity;
  }
  return std::nullopt;
}

// Only what was measured can be ruled out.
std::vector<std::string> rule_out(const RankContext& context, const std::vector<Cause>& causes) {
  const auto seconds = context.rank.lost_by_reason();
  const double negligible = negligible_loss(context.rank);
  const auto is_clear = [&](Reason reason) { return value_in(seconds, reason) < negligible; };
  const auto are_clear = [&](auto... groups) {
    double total = 0;
    for (const auto& [reason, lost] : seconds)
      total += ((info(reason).group == groups) || ...) ? lost : 0;
    return total < negligible;
  };
  const bool limits_known = context.period.measured_by(kCgroupCollector);
  const auto disk = main_disk(context.rank.ledger);
  const DiskEvidence measured =
      disk ? weigh_disk(context, disk->disk, disk->state == State::write) : DiskEvidence{};
  const bool disks_known = measured.device_seconds > 0;

  std::vector<std::string> cleared;
  rule_out_remote_hops(context, cleared);
  rule_out_parallel_hop(context, main_blame(context.rank, causes[0].reason), cleared);
  if (are_clear(ReasonGroup::storage)) {
    if (disks_known && info(causes[0].reason).group == ReasonGroup::io_limit) {
      cleared.push_back(fmt::format("the disk ({} busy)", format_percent(measured.busy)));
    } else if (are_clear(ReasonGroup::remote, ReasonGroup::metadata, ReasonGroup::memory)) {
      cleared.emplace_back("storage");
    }
  } else if (disks_known && is_clear(Reason::noisy_neighbour)) {
    cleared.push_back("other users of " + context.disk_name(disk->disk));
  }
  if (limits_known && disks_known && are_clear(ReasonGroup::io_limit)) {
    cleared.emplace_back("an I/O limit");
  }
  if (are_clear(ReasonGroup::cpu)) {
    cleared.emplace_back("CPU");
  } else {
    if (limits_known && is_clear(Reason::cpu_quota)) cleared.emplace_back("a CPU quota");
    if (is_clear(Reason::cpu_contention)) cleared.emplace_back("other users of the CPUs");
  }
  if (limits_known && are_clear(ReasonGroup::memory) &&
      !rereading_for_cpu(context, causes[0].reason))
    cleared.emplace_back("memory");
  if (are_clear(ReasonGroup::metadata)) cleared.emplace_back("metadata");
  if (context.rank.gpu.has_all_copy_times() && are_clear(ReasonGroup::copies))
    cleared.emplace_back("copies to the GPU");
  return cleared;
}

std::vector<std::string> notes_on(const RankContext& context, bool healthy) {
  const Ledger& ledger = context.rank.ledger;
  std::vector<std::string> notes = notes_on_gpus(context);
  if (const auto disk = main_disk(ledger); healthy && disk && context.rank.workers > 0) {
    if (const double busy = weigh_disk(context, disk->disk, false).busy; busy >= kLittleHeadroom) {
      notes.push_back(fmt::format("{} is {} busy, but prefetch hides it; there is little headroom",
                                  context.disk_name(disk->disk), format_percent(busy)));
    }
  }
  if (const Tid worker = straggler(context.rank); !healthy && worker != 0) {
    notes.push_back(fmt::format(
        "one worker of {} (ID {}) causes {} of the stall, since batches arrive in order",
        context.rank.workers, worker,
        format_percent(share(ledger.stall_by_worker.at(worker), context.rank.stalled()))));
  }
  if (const auto pauses = find_pauses(context.rank); pauses && !healthy) {
    notes.push_back(
        fmt::format("{} of the stall comes in pauses of {}, {}every {:.0f} steps or so; the loader "
                    "keeps up in between",
                    format_percent(pauses->share), format_seconds(pauses->seconds),
                    pauses->start_epochs ? "at each epoch's start, " : "", pauses->steps_apart));
  }
  if (const double denied = share(ledger.cpu_denied, ledger.observed); denied >= kWorthMentioning) {
    notes.push_back(fmt::format("apart from the stall, the trainer waits for a CPU {} of the time",
                                format_percent(denied)));
    if (const CpuEvidence cpu = weigh_cpu(context);
        healthy && cpu.quota && cpu.quota_share >= kClearWinner) {
      notes.push_back(
          fmt::format("its CPU quota of {:.3g} cores throttled it in {} of {} periods, which "
                      "counts as compute; a higher one would shorten its steps",
                      ratio(cpu.quota->quota_us, cpu.quota->period_us),
                      cpu.quota->throttled_periods, cpu.quota->periods));
    }
  }
  if (context.rank.startup_seconds) {
    notes.push_back(fmt::format("start-up is left out: {} until the first batch",
                                format_seconds(*context.rank.startup_seconds)));
  }
  return notes;
}

// A hang is all at the stack of its likeliest culprit. A part that loses next to nothing is left
// out, or each hand-off from a worker that keeps ahead would name that worker's code.
void name_code(const RankPeriod& rank, Verdict& verdict) {
  double lost = 0;
  for (const TimePart part : kLosses) lost += rank.ledger.of(part);
  if (!verdict.hang) {
    CodeProfile profile;
    for (const auto& [part, code] : rank.ledger.code) {
      if (rank.ledger.of(part) >= kNegligible * lost) profile.add(code);
    }
    verdict.stacks = lost_stacks(profile);
  } else if (const CodeStack& stack = verdict.hang->threads.at(0).stack; !stack.empty()) {
    verdict.stacks = {{stack, "hung", verdict.causes[0].seconds}};
    lost = rank.lost();
  }
  verdict.code = code_shares(verdict.stacks, lost);
}

Verdict idle_verdict() {
  return {.undecided = true,
          .idle = true,
          .causes = {{.subject = {},
                      .evidence = {"the process hardly ran, and no data loader was seen"},
                      .advice = {"select the training process itself, or watch for longer"}}}};
}

// If both pass the threshold, their order is in doubt. Checkpoints are few and long, so their share
// depends on how many the window caught.
bool has_stall_and_checkpoints(const RankPeriod& rank, double threshold) {
  double saving = 0;
  for (const auto& [blame, seconds] : rank.losses)
    saving += blame.part == TimePart::checkpoint ? seconds : 0;
  return std::min(saving, rank.lost() - saving) >= threshold * rank.ledger.observed;
}

// All of its jobs' time is then that of a tick before it.
bool has_only_rested(const Period& window) {
  constexpr double kWholeWindow = 0.95;
  return window.node.shedding && to_seconds(window.node.shedding->rested[Detail::scheduler]) >
                                     kWholeWindow * window.seconds;
}

Confidence confidence_in(const RankContext& context, const Verdict& verdict, double threshold) {
  const Ledger& ledger = context.rank.ledger;
  const double lost = share(context.rank.lost(), ledger.observed);
  bool doubtful = std::abs(lost - threshold) < kNearThreshold * threshold ||
                  ledger.observed < kShortWindowSeconds || context.period.node.lost_events > 0;
  doubtful |= context.period.has_many_skipped_runs();
  const Thinning& thinning = context.job.thinning;
  if (thinning.has_lost_work || has_only_rested(context.period)) return Confidence::low;
  doubtful |= thinning.order || thinning.stacks || context.period.node.rested(Detail::scheduler);
  if (verdict.healthy) {
    // With neither workers nor stacks, its running could be for a loader of its own.
    const bool is_seen_whole = context.rank.workers > 0 || context.rank.has_stacks;
    return is_seen_whole && !doubtful ? Confidence::high : Confidence::medium;
  }
  const Cause& first = verdict.causes[0];
  if (is_hang(first.reason))
    return context.rank.last_hang->is_sure ? Confidence::high : Confidence::medium;
  if (first.reason == Reason::unknown || first.share < kLikelyWinner) return Confidence::low;
  if (may_only_await_gpu(context.rank, threshold) || may_be_no_input(context.rank))
    return Confidence::low;
  const Blame& blame = main_blame(context.rank, first.reason);
  // One checkpoint in a watched tick is counted for all of the rests after it.
  if (blame.part == TimePart::checkpoint && context.period.node.rested(Detail::scheduler))
    return Confidence::low;
  if (is_a_guess(context, blame)) {
    if (info(first.reason).hop_basis == HopBasis::round_trip) return Confidence::low;
    doubtful = true;
  }
  if (first.reason == Reason::slow_copy)
    doubtful |= context.rank.gpu.certain_copying < kClearWinner * first.seconds;
  if (first.reason == Reason::rdma) {
    const FabricEvidence fabric = weigh_fabric(context, blame.filesystem);
    if (fabric.may_be_another_port) return Confidence::low;
    doubtful |= !fabric.trouble || fabric.trouble->bandwidth_drop <= 0;
  }
  doubtful |= may_be_other_idle_time(context.rank, threshold);
  doubtful |= !remote_doubts(context, blame).empty();
  doubtful |= is_much_guessed(context.rank);
  doubtful |= (blame.disk != 0 && context.period.node.rested(Detail::disks)) ||
              (blame.peer != 0 && context.period.node.rested(Detail::connections));
  doubtful |= has_stall_and_checkpoints(context.rank, threshold);
  doubtful |= !context.period.measured_by(kCgroupCollector) ||
              (first.reason == Reason::slow_device && !context.period.measured_by(kBlockCollector));
  return doubtful || first.share < kClearWinner ? Confidence::medium : Confidence::high;
}

}  // namespace

bool is_plainly_healthy(const RankPeriod& rank, double threshold) {
  return !rank.is_stalled(threshold) && !hardly_ran(rank) &&
         !why_not_surely_healthy(rank, threshold);
}

Verdict judge_without_words(const RankPeriod& rank, double threshold) {
  const Ledger& ledger = rank.ledger;
  const double explained = rank.lost() - ledger.of(TimePart::unexplained);
  if (explained < threshold * ledger.observed && hardly_ran(rank) && !rank.has_loader &&
      !rank.hangs)
    return idle_verdict();
  if (rank.is_stalled(threshold)) return {.causes = rank_causes(rank)};
  if (auto doubt = why_not_surely_healthy(rank, threshold))
    return {.undecided = true, .causes = {std::move(*doubt)}};
  return {.healthy = true};
}

Verdict judge(const RankContext& context, double threshold, Fixes fixes) {
  Verdict verdict = judge_without_words(context.rank, threshold);
  if (verdict.undecided) {
    if (!verdict.idle) verdict.notes = notes_on(context, true);
    return verdict;
  }
  if (!verdict.healthy) {
    for (Cause& cause : verdict.causes)
      explain_cause(context, main_blame(context.rank, cause.reason), cause);
    Cause& first = verdict.causes[0];
    for (std::string& doubt : remote_doubts(context, main_blame(context.rank, first.reason)))
      first.evidence.push_back(std::move(doubt));
    if (context.rank.hangs) {
      verdict.hang = *context.rank.last_hang;
    } else {
      verdict.ruled_out = rule_out(context, verdict.causes);
    }
    name_code(context.rank, verdict);
    if (fixes == Fixes::planned) plan_fixes(context, verdict);
  }
  verdict.notes = notes_on(context, verdict.healthy);
  if (!verdict.healthy) {
    if (const auto rate = rereading_for_cpu(context, verdict.causes[0].reason)) {
      verdict.notes.push_back(fmt::format(
          "its memory limit has it evict {} a second and read that again, which takes CPU time "
          "too; try a higher limit first",
          format_bytes(*rate)));
    }
    note_gpu_doubts(context.rank, threshold, verdict.notes);
    note_guesses(context.rank, verdict.notes);
  }
  verdict.confidence = confidence_in(context, verdict, threshold);
  return verdict;
}

}  // namespace whystall
