#include "daemon/ceiling.h"

#include <algorithm>
#include <utility>

#include "base/numbers.h"

namespace whystall {
namespace {

constexpr double kDefaultForAnyNode = 0.05;
constexpr double kDefaultForEachCpu = 0.0025;
constexpr double kDefaultOfOneCpu = 0.05;

constexpr std::uint32_t kMostOneIn = 8;
constexpr std::uint32_t kMostTickFactor = kLongestTick / kSecond;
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
  return {kDefaultForAnyNode + kDefaultForEachCpu * static_cast<double>(cpus), true,
          kDefaultOfOneCpu};
}

double Ceiling::Cost::under(const Plan& plan) const {
  double sum = sampling / plan.tick_factor + other;
  for (const Detail detail : kDetails) sum += hooks[detail] / plan.one_in[detail];
  return sum;
}

double Ceiling::highest_under(const Plan& plan, const Costs& shares) {
  double highest = shares.node.under(plan);
  for (const Cost& share : shares.cpus) highest = std::max(highest, share.under(plan));
  return highest;
}

Ceiling::Costs Ceiling::costs_between(const Spending& earlier, const Spending& later) {
  const auto cores = [&](Nanos spent) { return ratio(spent, later.time - earlier.time); };
  std::vector<ByDetail<Nanos>> before = earlier.programs.by_cpu;
  before.resize(later.programs.by_cpu.size());
  Costs costs;
  costs.cpus.resize(before.size());
  Cost& node = costs.node;
  node.sampling = cores(later.sampling - earlier.sampling);
  node.other = cores(later.other - earlier.other + later.programs.other - earlier.programs.other);
  for (std::size_t cpu = 0; cpu < before.size(); ++cpu) {
    for (const Detail detail : kDetails) {
      const double here = cores(later.programs.by_cpu[cpu][detail] - before[cpu][detail]);
      node.hooks[detail] += here;
      if (detail != Detail::scheduler) costs.cpus[cpu].hooks[detail] = here;
    }
  }
  return costs;
}

// What is spared counts among the others, so no plan finds anything to save there.
Ceiling::Costs Ceiling::shares_of(Costs costs) const {
  Cost& node = costs.node;
  if (limit_.spares_scheduler)
    node.other += std::exchange(node.sampling, 0) + std::exchange(node.hooks[Detail::scheduler], 0);
  node.sampling /= limit_.cores;
  node.other = std::min(node.other / limit_.cores, kMostForOthers);
  for (const Detail detail : kDetails) {
    node.hooks[detail] /= limit_.cores;
    for (Cost& cpu : costs.cpus) cpu.hooks[detail] /= limit_.of_one_cpu;
  }
  return costs;
}

bool Ceiling::learn_from(const Costs& tick) {
  unshed_.cpus.resize(tick.cpus.size());
  Cost& node = unshed_.node;
  bool has_eased = false;
  for (const Detail detail : kDetails) {
    if (std::exchange(has_rested_[detail], false)) continue;
    const double cost = tick.node.hooks[detail];
    has_eased |=
        plan_.one_in[detail] > 1 &&
        node.hooks[detail] - cost > std::max(kEasing * cost, kWorthShedding * limit_.cores);
    node.hooks[detail] = cost;
    for (std::size_t cpu = 0; cpu < tick.cpus.size(); ++cpu)
      unshed_.cpus[cpu].hooks[detail] = tick.cpus[cpu].hooks[detail];
  }
  node.sampling += kLatestWeight * (tick.node.sampling * plan_.tick_factor - node.sampling);
  node.other += kLatestWeight * (tick.node.other - node.other);
  return has_eased;
}

// The last two steps cost the verdict most, so of those it takes whichever saves more.
void Ceiling::shed_down_to(double most, const Cost& share, Plan& plan) {
  const auto saving_by = [&](double cost, std::uint32_t divisor, std::uint32_t largest) {
    return divisor < largest && cost / divisor >= kWorthShedding ? cost / divisor : 0;
  };
  const auto saving_of = [&](Detail detail) {
    return saving_by(share.hooks[detail], plan.one_in[detail], kMostOneIn);
  };
  while (share.under(plan) > most) {
    const auto* next =
        std::ranges::find_if(kDetails, [&](Detail one) { return saving_of(one) > 0; });
    const bool is_last = next == kDetails.end() || *next == Detail::scheduler;
    if (is_last && plan.one_in[Detail::scheduler] * plan.tick_factor >= kLongestRound) return;
    if (is_last && saving_by(share.sampling, plan.tick_factor, kMostTickFactor) >
                       saving_of(Detail::scheduler)) {
      plan.tick_factor *= 2;
    } else if (next != kDetails.end()) {
      plan.one_in[*next] *= 2;
      rest_dependants(plan);
    } else {
      return;
    }
  }
}

// The node comes last, since what its CPUs have to shed may be enough for it too.
Ceiling::Plan Ceiling::plan_for(const Costs& shares, double most) {
  Plan plan;
  for (const Cost& share : shares.cpus) shed_down_to(most, share, plan);
  shed_down_to(most, shares.node, plan);
  return plan;
}

Ceiling::Plan Ceiling::next_plan() const {
  const Costs shares = shares_of(unshed_);
  const Plan fuller = plan_for(shares, kRoomToRestore);
  Plan plan = plan_;
  if (saved_seconds_ < 0 && highest_under(plan, shares) > kAim) {
    plan = plan_for(shares, kAim);
  } else if (shares.node.under(fuller) > shares.node.under(plan) || fuller == Plan{}) {
    plan = fuller;
  }
  for (const Detail detail : kDetails) {
    const auto is_cheap = [&](const Cost& share) { return share.hooks[detail] < kWorthShedding; };
    if (is_cheap(shares.node) && std::ranges::all_of(shares.cpus, is_cheap))
      plan.one_in[detail] = 1;
  }
  if (shares.node.sampling < kWorthShedding) plan.tick_factor = 1;
  rest_dependants(plan);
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
  const Spending before = std::exchange(spent_, spent);
  const double most = kSecondsSaved * plan_.tick_factor;
  if (before.time == 0) {
    saved_seconds_ = most;
    return;
  }
  const Costs tick = costs_between(before, spent);
  const double unused =
      (1 - highest_under({}, shares_of(tick))) * to_seconds(spent.time - before.time);
  saved_seconds_ = std::clamp(saved_seconds_ + unused, -most, most);
  const bool has_eased = learn_from(tick);
  const Plan old = std::exchange(plan_, next_plan());
  take_turn();
  has_begun_ = false;
  ticks_watched_out_of_turn_ = std::max(ticks_watched_out_of_turn_ - 1, 0);
  // The first rest needs a tick from the time of shedding to stand in for it.
  if (old == Plan{} && plan_ != old) ticks_watched_out_of_turn_ = 1;
  // The load has changed, so what stands in for the rests is out of date.
  if (has_eased) watch_soon();
}

void Ceiling::watch_soon() {
  if (spent_.time < may_watch_soon_at_ || plan_ == Plan{}) return;
  may_watch_soon_at_ = spent_.time + kOutOfTurnEvery;
  ticks_watched_out_of_turn_ = has_begun_ ? 2 : 1;
}

bool Ceiling::has_busy_stages() const { return unshed_.node.hooks[Detail::stages] > kBusyStages; }

// Hooks slow a job down in the ticks that they watch. So the scheduler's, which measure the stall,
// take their turn before the others do.
HookPlan Ceiling::begin_tick(bool something_waits) {
  has_begun_ = true;
  ByDetail<std::uint32_t> one_in = plan_.one_in;
  if (!something_waits && has_busy_stages()) one_in[Detail::stages] = kMostOneIn;
  for (const Detail detail : kDetails) {
    const std::uint32_t turn = turn_ + (detail == Detail::scheduler ? 1 : 0);
    // The stages' weight is right only if they keep to their turns.
    const bool is_wanted_now = ticks_watched_out_of_turn_ > 0 && detail != Detail::stages;
    hooks_.resting[detail] = turn % one_in[detail] != 0 && !is_wanted_now;
    has_rested_[detail] |= hooks_.resting[detail];
  }
  hooks_.stage_weight = one_in[Detail::stages];
  return hooks_;
}

std::optional<Shedding> Ceiling::shedding(Nanos length) const {
  const Costs shares = shares_of(unshed_);
  const bool is_over = saved_seconds_ < 0 && highest_under(plan_, shares) > 1;
  if (plan_ == Plan{} && !is_over) return std::nullopt;
  Shedding shed{.ceiling = limit_.cores, .tick = plan_.tick_factor * kSecond, .is_over = is_over};
  if (highest_under({}, shares) > shares.node.under({})) shed.of_one_cpu = limit_.of_one_cpu;
  for (const Detail detail : kDetails)
    shed.rested[detail] = hooks_.resting[detail] && plan_.one_in[detail] > 1 ? length : 0;
  return shed;
}

}  // namespace whystall
