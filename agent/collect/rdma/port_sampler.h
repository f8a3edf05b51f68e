#pragma once

#include <limits>

#include "collect/rdma/port_reader.h"

namespace whystall {

// Runs one port's reader on a thread of its own, within the node's budget.
class PortSampler {
 public:
  static constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

  struct Reading {
    RdmaPort port;
    std::vector<RdmaSample> samples;  // since the last reading
    bool is_busy = false;
    bool is_refused = false;
  };

  PortSampler(PortReader reader, CommandBudget budget);

  void await_first_pass(Nanos deadline) const { thread_.await_first_pass(deadline); }

  // Both are absent before the first look, and while a read hangs.
  std::optional<Reading> take(Nanos now);
  std::optional<Reading> peek(Nanos now) const;  // leaves the samples

  // A reader of the latest fast totals, for any thread. It may outlive the sampler.
  std::function<RdmaPorts()> peephole(const RdmaPortKey& key) const;

  // When trouble that has just begun will have gone on for long enough to be judged.
  Nanos news_due() const;

 private:
  struct Output {
    Reading reading;  // its port has the slow totals
    RdmaPort fast;
    Nanos next_due = 0;
    Nanos news_due = kNever;

    bool is_fresh(Nanos now) const { return fast.clock != 0 && now <= next_due + kOverdue; }
    std::optional<Reading> merged(Nanos now) const;
  };

  static Nanos pass(PortReader& reader, const CommandBudget& budget, const Shared<Output>& output);

  Shared<Output> output_;
  Background thread_;
};

}  // namespace whystall
