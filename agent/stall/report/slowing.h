// Notices when a job's steps become slower than its own past.
//
// The past is kept as blocks of some seconds. A job has phases, such as validation, so a block is
// slow only if it is clearly slower than nearly all of those before it. One that stays slow becomes
// the past in its turn.
#pragma once

#include <deque>

#include "stall/model/spell.h"
#include "stall/period.h"

namespace whystall {

class SlowingWatch {
 public:
  // A healthy job that begins to stall is left to be told as a stall.
  std::optional<Spell> add(const Period& tick, const JobPeriod& job, double threshold);

 private:
  struct Block {
    Span span;
    std::uint64_t steps = 0;
    std::array<double, kTimeParts.size()> seconds{};
    double lost = 0;

    double total() const;
    double step_seconds() const { return ratio(total(), steps); }
  };

  std::optional<Spell> compare(const Block& block, double threshold) const;

  Block open_;
  std::deque<Block> past_;
  bool is_slow_ = false;
};

}  // namespace whystall
