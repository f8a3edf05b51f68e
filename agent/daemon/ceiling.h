// Keeps the agent and its BPF programs under one ceiling of CPU time.
//
// Each group of hooks can rest for whole ticks, and is then watched in one tick of two, four or
// eight. Whole ticks, since attaching a hook interrupts every CPU. The agent's own work falls as
// its ticks grow longer. What a group costs is measured anew whenever it is watched, so it comes
// back by itself.
#pragma once

#include <limits>
#include <optional>
#include <random>
#include <vector>

#include "base/time.h"
#include "collect/bpf/loaded_programs.h"
#include "collect/hook_plan.h"

namespace whystall {

// CPU time so far.
struct Spending {
  Nanos time = 0;
  ProgramsTime programs;
  Nanos sampling = 0;  // by the thread that takes the ticks
  Nanos other = 0;     // by the other threads
};

struct CpuLimit {
  double cores = 0;
  // Neither do the scheduler's hooks rest, nor do ticks grow. Those steps cost every job's verdict,
  // and any one user's threads could bring them about.
  bool spares_scheduler = false;
  // For the other hooks on any one CPU. A thread feels that share however large its node is.
  double of_one_cpu = std::numeric_limits<double>::infinity();

  static CpuLimit by_default(std::size_t cpus);
};

class Ceiling {
 public:
  struct Plan {
    ByDetail<std::uint32_t> one_in{{1, 1, 1, 1, 1}};
    std::uint32_t tick_factor = 1;

    bool operator==(const Plan&) const = default;
  };

  Ceiling(CpuLimit limit, std::uint32_t seed) : limit_(limit), random_(seed) {}

  void set_limit(CpuLimit limit) { limit_ = limit; }
  double cores() const { return limit_.cores; }

  // Call it after each tick but the early ones.
  void end_tick(const Spending& spent);
  // Has all but the stages watched through the next whole tick, unless that was done just now.
  void watch_soon();
  // While nothing waits, busy packet stages rest whatever the ceiling is.
  HookPlan begin_tick(bool something_waits);

  bool has_busy_stages() const;
  const Plan& plan() const { return plan_; }
  // As of the last end_tick().
  const Spending& spent() const { return spent_; }
  // Of the tick that has just taken so long; empty while nothing is being shed.
  std::optional<Shedding> shedding(Nanos length) const;

 private:
  // In cores, or in shares of a limit.
  struct Cost {
    ByDetail<double> hooks;
    double sampling = 0;
    double other = 0;

    double under(const Plan& plan) const;
  };
  struct Costs {
    Cost node;
    std::vector<Cost> cpus;  // without the scheduler's hooks
  };

  static Costs costs_between(const Spending& earlier, const Spending& later);
  static double highest_under(const Plan& plan, const Costs& shares);
  static void shed_down_to(double most, const Cost& share, Plan& plan);
  static Plan plan_for(const Costs& shares, double most);
  Costs shares_of(Costs costs) const;
  // Returns whether hooks that rest have become far cheaper.
  bool learn_from(const Costs& tick);
  Plan next_plan() const;
  void take_turn();

  CpuLimit limit_;
  std::minstd_rand random_;
  Spending spent_;
  Costs unshed_;              // in cores
  double saved_seconds_ = 0;  // of the ceiling, unused lately
  Plan plan_;
  std::uint32_t turn_ = 0;
  bool repeats_turn_ = false;
  int ticks_watched_out_of_turn_ = 0;  // that are left, with this one
  Nanos may_watch_soon_at_ = 0;
  bool has_begun_ = false;
  ByDetail<bool> has_rested_;  // for any part of this tick
  HookPlan hooks_;
};

}  // namespace whystall
