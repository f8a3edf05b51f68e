// What one thread's Python stacks have shown: the phase at each place where it sleeps, the phases
// in which it ran, and which of its own functions are loaders.
//
// A home-made loader is in no table, so it is known by what it does. It is a function that the
// thread keeps entering and leaving, and in which it does not train. It is either an iterator, or
// it reads data while the thread takes its steps elsewhere.
//
// Limit: decoding that the loop does in its own body, with no library that the table knows, looks
// like training.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <ranges>

#include "stall/track/phases.h"

namespace whystall {

constexpr bool is_input(Phase phase) { return phase == Phase::batch || phase == Phase::loading; }

// A sample from the CPU clock.
struct RunSample {
  Nanos time = 0;
  Nanos ran = 0;
  SharedMeaning stack;
  bool collects_garbage = false;
};

class CodeHistory {
 public:
  void add(const StackSample& sample, const SharedMeaning& stack);
  void note_faults(const Slice& slice);  // before the samples of the same tick
  void drop_before(Nanos time);

  // Time in the user's callbacks counts as logging, unless it is the only step that there is.
  Phase phase_of(const StackMeaning& stack) const;
  // Null if none was taken at that place.
  const StackMeaning* stack_at(std::optional<std::uint32_t> place) const;
  // That of a sleep. One that began before stacks were read has it only from an inspection.
  const StackMeaning* stack_of(const Slice& slice, const Wait& wait) const;
  const StackMeaning* latest() const { return latest_.get(); }
  Nanos at_latest_since() const { return at_latest_since_; }
  // It may have been elsewhere until then.
  void note_gap(Nanos until) { at_latest_since_ = until; }
  // The latest phase by this time, or else the first one after it. It is for threads that are
  // sampled too seldom to tell one wait from the next.
  Phase phase_around(Nanos time) const;
  auto runs_in(Span span) const {
    const auto first = std::ranges::upper_bound(runs_, span.start, {}, &RunSample::time);
    return std::ranges::subrange(
        first, std::ranges::upper_bound(first, runs_.end(), span.end, {}, &RunSample::time));
  }

  // It drives a real GPU, so no sleep by the clock is its step.
  void note_gpu() { naps_elsewhere_ = true; }

  bool is_python() const { return samples_ > 0; }
  bool has_been_in(Phase phase) const { return use_of(phase).samples > 0; }
  // Whether it is a saver or a logger at this time. A loader can write a line of log in passing.
  bool writes_in(Phase phase, Nanos time) const;
  bool takes_batches() const { return has_been_in(Phase::batch) || has_own_loader(); }
  // It computes, or it paces itself by the clock outside its loader.
  bool steps() const { return steps_; }
  // Sure enough to make a rank of its process. A home-made loader's worker can iterate and sleep.
  bool trains() const {
    return has_been_in(Phase::batch) ? steps_ : has_own_loader() && has_been_in(Phase::compute);
  }

  const std::string& entry() const { return entry_; }
  Nanos first_step() const { return first_step_; }  // after its first batch; 0 until then
  Nanos last_in_python() const { return last_in_python_; }

 private:
  // Counts of samples.
  struct FunctionUse {
    std::uint64_t first = 0;  // the thread's count when it was first seen, and last
    std::uint64_t last = 0;
    std::uint64_t inside = 0;
    std::uint64_t entries = 0;
    std::uint64_t computing = 0;
    std::uint64_t reading_entries = 0;
    std::uint64_t last_reading_entry = 0;
    bool sleeps = false;
  };

  struct PhaseUse {
    std::uint64_t samples = 0;
    Nanos last = 0;
  };

  const PhaseUse& use_of(Phase phase) const { return phases_[static_cast<std::size_t>(phase)]; }
  bool has_own_loader() const;
  bool is_reading(const StackSample& sample, Phase phase) const;
  bool is_loader(const UnknownFunction& function) const;
  void count_callers(const StackSample& sample, const StackMeaning& stack);
  void note_progress(const StackSample& sample, Phase phase);

  std::unordered_map<std::uint32_t, SharedMeaning> places_;
  std::unordered_map<std::size_t, FunctionUse> functions_;
  std::unordered_map<std::uint32_t, bool> faults_on_file_;  // by place
  std::deque<RunSample> runs_;
  SharedMeaning latest_;
  Nanos at_latest_since_ = 0;
  SharedMeaning inspected_;
  Nanos inspected_at_ = 0;
  bool naps_in_callbacks_ = false;
  bool naps_elsewhere_ = false;
  std::vector<std::pair<Nanos, Phase>> phase_changes_;
  std::array<PhaseUse, static_cast<std::size_t>(Phase::importing) + 1> phases_{};
  std::uint64_t samples_ = 0;
  std::uint64_t reading_ = 0;  // of those, the ones in a loader or in its own waits for data
  std::uint64_t in_own_loader_ = 0;
  bool steps_ = false;
  Nanos first_step_ = 0;
  Nanos last_in_python_ = 0;
  std::string entry_;
};

}  // namespace whystall
