#include "stall/report/slowing.h"

#include <numeric>

#include <fmt/core.h>

#include "base/text.h"
#include "base/units.h"

namespace whystall {
namespace {

// With fewer steps, one more or less would look like a change.
constexpr Nanos kShortestBlock = 10 * kSecond;
constexpr std::uint64_t kFewestStepsInBlock = 20;
constexpr std::size_t kFewestBlocks = 3;
constexpr std::size_t kMostBlocks = 360;
constexpr double kClearlySlower = 1.2;

}  // namespace

double SlowingWatch::Block::total() const { return std::reduce(seconds.begin(), seconds.end()); }

std::optional<Spell> SlowingWatch::compare(const Block& block, double threshold) const {
  if (past_.size() < kFewestBlocks) return std::nullopt;
  std::vector<Block> sorted(past_.begin(), past_.end());
  std::ranges::sort(sorted, {}, &Block::step_seconds);
  if (block.step_seconds() < kClearlySlower * sorted[sorted.size() * 9 / 10].step_seconds())
    return std::nullopt;

  const Block& usual = sorted[sorted.size() / 2];
  const auto in_step = [](const Block& one, TimePart part) {
    return ratio(one.seconds[static_cast<std::size_t>(part)], one.steps);
  };
  const TimePart grown = std::ranges::max(
      kTimeParts, {}, [&](TimePart part) { return in_step(block, part) - in_step(usual, part); });
  if (is_loss(grown) && block.lost >= threshold * block.total() &&
      usual.lost < threshold * usual.total())
    return std::nullopt;
  return Spell{
      .span = block.span,
      .lost_seconds = block.total() - usual.step_seconds() * static_cast<double>(block.steps),
      .cause = "slower_steps",
      .subject = std::string(name_of(grown)),
      .text = fmt::format(
          "a step takes {} where it took {}; {} has grown from {} to {}{}",
          format_seconds(block.step_seconds()), format_seconds(usual.step_seconds()),
          spaced(name_of(grown)), format_seconds(in_step(usual, grown)),
          format_seconds(in_step(block, grown)),
          grown == TimePart::compute ? ", unless it has only changed phase, as from validation"
                                     : "")};
}

std::optional<Spell> SlowingWatch::add(const Period& tick, const JobPeriod& job, double threshold) {
  const RankPeriod& rank = job.counted();
  if (!rank.ledger.steps || rank.hangs) {
    open_ = {};
    return std::nullopt;
  }
  open_.span = {open_.span.end != 0 ? open_.span.start : tick.span.start, tick.span.end};
  open_.steps += rank.ledger.steps->count;
  open_.lost += rank.lost();
  for (const TimePart part : kTimeParts)
    open_.seconds[static_cast<std::size_t>(part)] += rank.ledger.of(part);
  if (open_.span.length() < kShortestBlock || open_.steps < kFewestStepsInBlock)
    return std::nullopt;

  auto spell = compare(open_, threshold);
  past_.push_back(std::exchange(open_, {}));
  if (past_.size() > kMostBlocks) past_.pop_front();
  if (std::exchange(is_slow_, spell.has_value()) || !spell) return std::nullopt;
  spell->job = job.identity.id;
  spell->user = job.user;
  spell->realm = job.owner().realm;
  spell->unix_start = tick.unix_end - spell->span.length();
  return spell;
}

}  // namespace whystall
