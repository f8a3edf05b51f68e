#include "daemon/ceiling.h"

#include <algorithm>
#include <utility>

#include "base/numbers.h"

namespace whystall {
namespace {

constexpr double kDefaultForAnyNode = 0.05;
constexpr double kDefaultForEachCpu = 0.0025;

constexpr std::uint32_t kMostOneIn = 8;
constexpr std::uint32_t kLongestTicks = 4;
// In seconds, from one tick in which the scheduler is watched to the next.
constexpr std::uint32_t kLongestRound = 16;
// So that commands cannot undo the ceiling.
constexpr Nanos kOutOfTurnEvery = 16 * kSecond;

// Of the ceiling. Detail is shed down to the first, and comes back only below the second.
constexpr double kAim = 0.85;
constexpr double kRoomToRestore = 0.7;
// Shedding what costs less than this would lose much and gain little.
constexpr double kWorthShedding = 0.05;
// What cannot be shed counts for no more than this, so that no scraper can blind the agent.
constexpr double kMostForOthers = 0.5;
// A short peak, as when a job starts, is paid from what the ticks before it left unused.
constexpr double kSecondsSaved = 3;

// A load has changed if its cost falls by this many times what is left.
constexpr double kEasing = 3;

// In cores. It takes about 8,000 packets a second.
constexpr double kBusyStages = 0.0025;
// The weight of the latest tick in the agent's own costs, which vary with scrapes and rests.
constexpr double kLatestWeight = 0.3;

// A packet's stages need the hooks of bursts, and those need the hooks of connections.
void rest_dependants(Ceiling::Plan& plan) {
  auto& one_in = plan.one_in;
  one_in[Detail::bursts] = std::max(one_in[Detail::bursts], one_in[Detail::connections]);
  one_in[Detail::stages] = std::max(one_in[Detail::stages], one_in[Detail::bursts]);
}

}  // namespace

CpuLimit CpuLimit::by_default(std::size_t cpus) {
  return {kDefaultForAnyNode + kDefaultForEachCpu * static_cast<double>(cpus), true};
}

double Ceiling::counted(const ByDetail<double>& hooks, double sampling, double other) const {
  double sheddable = 0;
  (limit_.spares_scheduler ? other : sheddable) += sampling + hooks[Detail::scheduler];
  for (const Detail detail : kDetails) sheddable += detail != Detail::scheduler ? hooks[detail] : 0;
  return sheddable + std::min(other, kMostForOthers * limit_.cores);
}

double Ceiling::cost_of(const Plan& plan) const {
  ByDetail<double> hooks;
  for (const Detail detail : kDetails) hooks[detail] = hooks_[detail] / plan.one_in[detail];
  return counted(hooks, sampling_ / plan.tick_factor, other_);
}

// The last two steps cost the verdict most, so of those it takes whichever saves more.
Ceiling::Plan Ceiling::plan_for(double cores) const {
  Plan plan;
  const auto saving_by = [&](double cost, std::uint32_t divisor, std::uint32_t most) {
    return divisor < most && cost / divisor >= kWorthShedding * limit_.cores ? cost / divisor : 0;
  };
  const auto saving_of = [&](Detail detail) {
    return saving_by(hooks_[detail], plan.one_in[detail], kMostOneIn);
  };
  while (cost_of(plan) > cores) {
    const auto* next =
        std::ranges::find_if(kDetails, [&](Detail one) { return saving_of(one) > 0; });
    const bool is_last = next == kDetails.end() || *next == Detail::scheduler;
    if (is_last && limit_.spares_scheduler) break;
    if (is_last && plan.one_in[Detail::scheduler] * plan.tick_factor >= kLongestRound) break;
    if (is_last &&
        saving_by(sampling_, plan.tick_factor, kLongestTicks) > saving_of(Detail::scheduler)) {
      plan.tick_factor *= 2;
    } else if (next != kDetails.end()) {
      plan.one_in[*next] *= 2;
      rest_dependants(plan);
    } else {
      break;
    }
  }
  return plan;
}

// Every round of turns is one shorter, one longer or neither, so that the watched ticks do not stay
// in step with anything that a job does.
void Ceiling::take_turn() {
  if (std::exchange(repeats_turn_, false)) return;
  turn_ = (turn_ + 1) % kMostOneIn;
  if (turn_ != 1) return;
  const int slip = std::uniform_int_distribution(-1, 1)(random_);
  if (slip > 0) ++turn_;
  repeats_turn_ = slip < 0;
}

void Ceiling::end_tick(const Spending& spent) {
  const std::optional<Spending> before = std::exchange(before_, spent);
  if (!before) {
    saved_seconds_ = kSecondsSaved * limit_.cores;
    return;
  }
  const double seconds = to_seconds(spent.time - before->time);
  const auto cores_in = [&](Nanos earlier, Nanos later) {
    return ratio(to_seconds(later - earlier), seconds);
  };
  const double sampling = cores_in(before->sampling, spent.sampling);
  const double other = cores_in(before->other, spent.other);
  ByDetail<double> hooks;
  bool has_eased = false;
  for (const Detail detail : kDetails) {
    const double cost = cores_in(before->hooks[detail], spent.hooks[detail]);
    hooks[detail] = cost;
    if (std::exchange(has_rested_[detail], false)) continue;
    has_eased |= hooks_[detail] - cost > std::max(kEasing * cost, kWorthShedding * limit_.cores);
    hooks_[detail] = cost;
  }
  sampling_ += kLatestWeight * (sampling * plan_.tick_factor - sampling_);
  other_ += kLatestWeight * (other - other_);
  const double most = kSecondsSaved * limit_.cores * plan_.tick_factor;
  saved_seconds_ = std::clamp(
      saved_seconds_ + (limit_.cores - counted(hooks, sampling, other)) * seconds, -most, most);

  const Plan old = plan_;
  const Plan leaner = plan_for(kAim * limit_.cores);
  const Plan fuller = plan_for(kRoomToRestore * limit_.cores);
  if (saved_seconds_ < 0 && cost_of(plan_) > kAim * limit_.cores) {
    plan_ = leaner;
  } else if (cost_of(fuller) > cost_of(plan_) || fuller == Plan{}) {
    plan_ = fuller;
  }
  for (const Detail detail : kDetails) {
    if (hooks_[detail] < kWorthShedding * limit_.cores) plan_.one_in[detail] = 1;
  }
  if (limit_.spares_scheduler) plan_.one_in[Detail::scheduler] = plan_.tick_factor = 1;
  rest_dependants(plan_);
  take_turn();
  has_begun_ = false;
  ticks_watched_out_of_turn_ = std::max(ticks_watched_out_of_turn_ - 1, 0);
  // The first rest needs a tick from the time of shedding to stand in for it.
  if (old == Plan{} && plan_ != old) ticks_watched_out_of_turn_ = 1;
  // The load has changed, so what stands in for the rests is out of date.
  if (has_eased) watch_soon();
}

void Ceiling::watch_soon() {
  if (!before_ || before_->time < may_watch_soon_at_ || plan_ == Plan{}) return;
  may_watch_soon_at_ = before_->time + kOutOfTurnEvery;
  ticks_watched_out_of_turn_ = has_begun_ ? 2 : 1;
}

bool Ceiling::has_busy_stages() const { return hooks_[Detail::stages] > kBusyStages; }

// Hooks slow a job down in the ticks that they watch. So the scheduler's, which measure the stall,
// take their turn before the others do.
Rests Ceiling::begin_tick(bool something_waits) {
  has_begun_ = true;
  ByDetail<std::uint32_t> one_in = plan_.one_in;
  if (!something_waits && has_busy_stages()) one_in[Detail::stages] = kMostOneIn;
  for (const Detail detail : kDetails) {
    const std::uint32_t turn = turn_ + (detail == Detail::scheduler ? 1 : 0);
    // The stages' weight is right only if they keep to their turns.
    const bool is_wanted_now = ticks_watched_out_of_turn_ > 0 && detail != Detail::stages;
    rests_.resting[detail] = turn % one_in[detail] != 0 && !is_wanted_now;
    has_rested_[detail] |= rests_.resting[detail];
  }
  rests_.stage_weight = one_in[Detail::stages];
  return rests_;
}

std::optional<Shedding> Ceiling::shedding(Nanos length) const {
  const bool is_over = saved_seconds_ < 0 && cost_of(plan_) > limit_.cores;
  if (plan_ == Plan{} && !is_over) return std::nullopt;
  Shedding shed{.ceiling = limit_.cores, .tick = plan_.tick_factor * kSecond, .is_over = is_over};
  for (const Detail detail : kDetails)
    shed.rested[detail] = rests_.resting[detail] && plan_.one_in[detail] > 1 ? length : 0;
  return shed;
}

}  // namespace whystall
