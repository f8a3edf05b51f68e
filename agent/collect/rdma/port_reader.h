#pragma once

#include "collect/rdma/command_budget.h"
#include "frame/surges.h"
#include "host/port_counters.h"
#include "host/rdma_ports.h"

namespace whystall {

// Decides what to read of one port and how often, and reads it. It has no clock and no thread.
//
//               bytes    fast signs   state, errors   rate, other counters
//   idle        1 s      3 s          3 s             30 s
//   busy        100 ms   100 ms       1 s             1 s
//   in a surge  20 ms    20 ms        1 s             1 s
class PortReader {
 public:
  struct Plan {
    CounterRound round;
    CommandBudget::Share share = CommandBudget::Share::idle;
    int commands = 0;
  };
  struct Look {
    std::optional<RdmaSample> sample;
    bool is_news = false;  // a surge has just begun
  };

  // `phase`, from 0 to 1, keeps its dearer rounds apart from those of other ports.
  PortReader(RdmaTree tree, RdmaPortKey key, double phase);

  Plan plan(Nanos now);
  Look read(const Plan& plan, Nanos now);

  // From the last look to the next.
  Nanos period() const;
  bool is_busy() const { return looked_at_ < busy_until_; }
  // Whether to leave the card's other counters alone as well.
  bool is_refused() const;

  RdmaPort totals() const;  // with the state and the other facts
  Counts fast_events() const { return counters_.totals().fast_events; }

 private:
  bool is_starting() const { return looks_ < 2; }
  bool is_turn(Nanos period, Nanos last, Nanos now) const;
  void find_files(Nanos now);
  bool is_state_due(const CounterRound& round) const;
  void read_state(Nanos now);
  bool note_surges(const RdmaSample& sample);

  RdmaTree tree_;
  RdmaPortKey key_;
  double phase_;
  PortCounters counters_;
  PortSurges surges_;
  RdmaPort facts_;
  Retries state_retries_;
  std::uint64_t falls_ = 0;
  std::uint64_t looks_ = 0;
  bool has_read_signs_ = false;  // in the last look
  Nanos looked_at_ = 0;
  Nanos errors_at_ = 0;
  Nanos state_at_ = 0;
  std::optional<Nanos> rest_at_;
  Nanos busy_until_ = 0;
  Nanos next_listing_ = 0;
  Nanos between_listings_ = kSecond;
  std::array<Nanos, kTroubleKinds + 1> surged_at_{};
};

}  // namespace whystall
