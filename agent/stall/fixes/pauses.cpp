#include "stall/fixes/pauses.h"

#include "base/maps.h"
#include "base/numbers.h"
#include "stall/fixes/loaders.h"

namespace whystall {
namespace {

constexpr double kMostOfTheStall = 0.7;
constexpr double kFewestStepsApart = 5;
// Workers that finish together leave the whole wait to one step in each round, which is steady.
constexpr double kFewestRoundsApart = 2;

}  // namespace

std::optional<Pauses> find_pauses(const RankPeriod& rank) {
  if (!rank.ledger.steps || rank.ledger.steps->latest.empty() || 2 * rank.stalled() < rank.lost())
    return std::nullopt;
  // A quota stops the whole job for the rest of each period. That says nothing of its batches.
  if (2 * value_in(rank.lost_by_reason(), Reason::cpu_quota) > rank.lost()) return std::nullopt;
  std::vector<Step> steps = rank.ledger.steps->latest;
  const auto middle = steps.begin() + std::ssize(steps) / 2;
  std::ranges::nth_element(steps, middle, {}, &Step::length);

  Pauses pauses{.shortest = middle->length};
  std::size_t count = 0;
  std::size_t at_epochs = 0;
  Portion taking;
  for (const Step& step : steps) {
    const bool is_pause = step.taking >= pauses.shortest;
    count += is_pause ? 1 : 0;
    at_epochs += is_pause && step.starts_epoch ? 1 : 0;
    taking.part += is_pause ? to_seconds(step.taking) : 0;
    taking.whole += to_seconds(step.length);
  }
  pauses.seconds = ratio(taking.part, count);
  pauses.share = share(taking.value(), ratio(rank.stalled(), rank.ledger.observed));
  pauses.steps_apart = ratio(steps.size(), count);
  pauses.start_epochs = 2 * at_epochs >= count;
  const double round =
      pauses.start_epochs ? 0 : static_cast<double>(loader_of(rank).workers.value_or(0));
  if (pauses.share < kMostOfTheStall ||
      pauses.steps_apart < std::max(kFewestStepsApart, kFewestRoundsApart * round))
    return std::nullopt;
  return pauses;
}

}  // namespace whystall
