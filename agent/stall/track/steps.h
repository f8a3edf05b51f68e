// Counts a trainer's steps from the order of its passes and of its clock's samples.
//
// A cycle runs from one batch's arrival to the next: signs of a step, and then sightings of the
// loader. Mostly that is one step. But taking a batch that is ready may leave no sign, and the
// cycle then holds several. They are counted by a marker: a place that each step passes equally
// often, such as the wait for the backward pass. A place is trusted as one if its count explains
// the cycles' lengths.
//
// Workers in lockstep deliver several batches at once. So unless a batch that is ready surely
// leaves a sign too, steps are known only by a marker that each of them passes once.
//
// A loader inside a compiled graph is never sighted. Its steps are known only if each is one call.
//
// Limit: passes of one place are told at most every 3 ms, so steps under 8 ms are not counted.
#pragma once

#include <deque>

#include "stall/track/code_history.h"

namespace whystall {

struct Step {
  Nanos length = 0;
  Nanos taking = 0;  // its batch, roughly
  bool starts_epoch = false;
};
FIELDS(Step, 3, Stored<&T::length>, Stored<&T::taking>, Stored<&T::starts_epoch>)

class StepCounter {
 public:
  // Of one frame, once `code` has its samples.
  void add(const std::vector<Pass>& passes, const CodeHistory& code);
  // Its passes were not sent for a while.
  void note_gap();
  void drop_before(Nanos time);

  // Those that end in the span. Absent where they cannot be counted.
  std::optional<std::vector<Step>> ending_in(Span span) const;

  struct Pace {
    Nanos mean = 0;
    Nanos longest = 0;
    Nanos last_end = 0;
  };
  // Of the last few steps, however long ago they were. It may take several for one.
  std::optional<Pace> pace() const;
  // The time since the last step, if that is far longer than any step. Otherwise 0.
  Nanos overdue_for(Nanos now) const;

 private:
  struct Visits {
    std::uint64_t forgotten = 0;  // before those in `times`
    std::vector<Nanos> times;

    std::uint64_t count() const { return forgotten + times.size(); }
  };

  struct Cycle {
    Span span;  // it begins at 0 if no loader was sighted before, and ends at 0 while it is open
    Nanos entered_loader = 0;
    bool is_sure = false;         // that the loader leaves a sign at each cycle
    bool takes_actively = false;  // so that a batch that is ready leaves one too
    bool starts_epoch = false;
    std::map<std::uint32_t, Visits> visits;

    Nanos outside() const { return entered_loader - span.start; }
  };

  struct Variance {
    double count = 0, sum = 0, squares = 0;

    void add(double value);
    double value() const;
  };

  // Over the cycles that passed the place.
  struct Marker {
    std::uint64_t cycles = 0;
    std::uint64_t divisor = 0;  // of all their counts
    std::uint64_t fewest = 0;
    std::uint64_t at_fewest = 0;
    std::uint64_t most = 0;
    Variance whole, each;  // of the logarithm of their time outside the loader, and for each pass
    std::uint64_t sleeps = 0;  // in any cycle
    bool computes = false;
    Nanos last = 0;
  };

  void note_loader(Nanos time, Phase phase, const StackMeaning& stack, const Pass* pass);
  void note_pass(const Pass& pass, const CodeHistory& code);
  void note_run(const RunSample& sample, const CodeHistory& code);
  void note_outside(Nanos time, bool is_step);
  void close_cycle();

  bool sights_each_batch() const { return 2 * sure_cycles_ > closed_cycles_; }
  // How often each step passes the place, or 0 if it is no marker.
  std::uint64_t passes_in_step(std::uint32_t place) const;
  // Most cycles pass it.
  bool is_usual_marker(std::uint32_t place) const;
  // A usual one, which each step passes at most this often.
  bool has_marker(std::uint64_t most_passes) const;
  bool is_stray(const Cycle& cycle) const;
  template <typename Visit>
  void visit_steps(const Cycle& cycle, Visit visit) const;

  std::deque<Cycle> cycles_;
  Cycle open_;
  Nanos left_loader_ = 0;  // since its last sighting
  Nanos ran_outside_ = 0;
  std::map<std::uint32_t, Marker> markers_;
  std::uint64_t closed_cycles_ = 0;
  std::uint64_t sure_cycles_ = 0;
  std::uint64_t active_cycles_ = 0;
  std::uint64_t long_cycles_ = 0;  // outside the loader
  std::uint64_t sleeps_ = 0;
  Nanos read_until_ = 0;
  bool is_after_gap_ = false;  // and no cycle has ended since
};

}  // namespace whystall
