#pragma once

#include <limits>

#include "base/rota.h"
#include "collect/rdma/port_reader.h"

namespace whystall {

// Runs one port's reader in the background, within the node's budget.
class PortSampler {
 public:
  static constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

  struct Reading {
    RdmaPort port;
    std::vector<RdmaSample> samples;  // since the last reading
    bool is_busy = false;
    bool is_refused = false;
  };

  PortSampler(PortReader reader, CommandBudget budget, Rota& rota);

  void await_first_look(Nanos deadline) const;

  // Both are absent before the first look, and while a read hangs.
  std::optional<Reading> take(Nanos now);
  std::optional<Reading> peek(Nanos now) const;  // leaves the samples

  // A reader of the latest fast totals, for any thread. It may outlive the sampler.
  std::function<RdmaPorts()> peephole(const RdmaPortKey& key) const;

  // When trouble that has just begun will have gone on for long enough to be judged.
  Nanos news_due() const;

 private:
  struct Output {
    Reading reading;
    Counts fast_events;
    Nanos next_due = 0;
    Nanos news_due = kNever;

    bool is_fresh(Nanos now) const { return reading.port.clock != 0 && now <= next_due + kOverdue; }
    std::optional<Reading> if_fresh(Nanos now) const {
      return is_fresh(now) ? std::optional(reading) : std::nullopt;
    }
  };
  class Loop;

  Shared<Output> output_;
  std::future<void> first_look_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();  // the looks end with it
};

}  // namespace whystall
