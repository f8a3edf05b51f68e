#include "stall/verdict/doubts.h"

#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"

namespace whystall {
namespace {

// Shares of the time lost.
constexpr double kMuchGuessed = 0.25;
constexpr double kMostlyUnlabelled = 0.5;

// Of the time watched. It is not 0, since a hung process still wakes for its timers.
constexpr double kDidNotRun = 0.0005;

Cause undecided(std::string evidence, std::string advice) {
  return {.subject = {}, .evidence = {std::move(evidence)}, .advice = {std::move(advice)}};
}

bool keeps_its_gpu_busy(const RankPeriod& rank, double threshold) {
  return 2 * rank.gpu.measured > rank.ledger.observed &&
         rank.gpu.idle < threshold * rank.gpu.measured;
}

bool is_mostly_unlabelled(const RankPeriod& rank, TimePart part) {
  return value_in(rank.ledger.unlabelled, part) > kMostlyUnlabelled * rank.lost();
}

}  // namespace

bool hardly_ran(const RankPeriod& rank) {
  return rank.ledger.ran < kDidNotRun * rank.ledger.observed;
}

std::optional<Cause> why_not_surely_healthy(const RankPeriod& rank, double threshold) {
  const Ledger& ledger = rank.ledger;
  if (rank.seconds_without_step > 0) {
    return undecided(
        fmt::format("no step has ended for {}, which is far longer than its steps took",
                    format_seconds(rank.seconds_without_step)),
        "if it should be training, look for an endless loop or a GPU that does not answer");
  }
  if (keeps_its_gpu_busy(rank, threshold)) return std::nullopt;
  const double ran = share(value_in(ledger.unlabelled, TimePart::compute), ledger.observed);
  if (!rank.has_loader && ran >= threshold) {
    return undecided(
        fmt::format("no data loader is in sight, and the trainer runs {} of the time in code that "
                    "could be making its batches",
                    format_percent(ran)),
        rank.has_stacks ? "name the code that makes its batches under phases in the config"
                        : "time the loader in the loop itself, since it has no stacks");
  }
  const double in_graph = share(ledger.graph_computing, ledger.observed);
  if (rank.workers == 0 && in_graph >= threshold) {
    return undecided(
        fmt::format("the trainer waits {} of the time for threads that compute in a compiled "
                    "graph, which could be making its batches",
                    format_percent(in_graph)),
        "end the dataset with a parallel map and a prefetch, which sets its threads apart");
  }
  return std::nullopt;
}

bool is_much_guessed(const RankPeriod& rank) {
  return rank.ledger.guessed > kMuchGuessed * rank.lost();
}

bool may_be_no_input(const RankPeriod& rank) {
  return !rank.has_loader && is_mostly_unlabelled(rank, TimePart::input);
}

void note_guesses(const RankPeriod& rank, std::vector<std::string>& notes) {
  if (rank.hangs) return;
  if (is_much_guessed(rank)) {
    notes.emplace_back(
        "the loader polls, so its wait is laid to the threads that were busy meanwhile; it could "
        "also be sleeping for reasons of its own");
  }
  if (may_be_no_input(rank)) {
    notes.emplace_back(
        "no data loader is in sight, and no data is seen to be read, so this may be a wait for "
        "something other than input");
  }
  if (is_mostly_unlabelled(rank, TimePart::checkpoint))
    notes.emplace_back("these writes are taken for a checkpoint only by their size");
  if (is_mostly_unlabelled(rank, TimePart::overhead))
    notes.emplace_back("these writes are taken for a log only by their size");
}

}  // namespace whystall
