#include "stall/track/code_history.h"

#include <algorithm>
#include <utility>

#include "base/maps.h"
#include "base/numbers.h"

namespace whystall {
namespace {

// These bound memory. Past them, a thread's places or functions are learnt afresh.
constexpr std::size_t kMostPlaces = 1024;
constexpr std::size_t kMostFunctionsUsed = 2048;

// Short waits that are summed keep only one place, so the latest fault stands in for the others.
constexpr std::uint32_t kLatestFault = 0;

// A function with less of the thread's samples outside it may hold the whole loop.
constexpr double kLeastOutside = 0.02;
// A function that holds a whole epoch is entered again too, but seldom.
constexpr std::uint64_t kFewestEntries = 3;
// Any loop passes through small iterators. A loader is one that it waits in, or is often found in.
constexpr std::uint64_t kFewestInLoader = 10;
// An iterator may augment on the GPU. One that computes for most of its time trains.
constexpr double kMostlyComputing = 0.5;
// Any function can fault on a library's page. A loader reads again and again.
constexpr std::uint64_t kFewestReadingEntries = 2;
constexpr double kLeastReadingEntries = 0.005;

// A thread that is seen to write in less of its samples has that purpose only for a short while.
constexpr double kOftenWriting = 0.1;
constexpr Nanos kAfterWriting = 2 * kSecond;

}  // namespace

// The kernel also waits as for I/O while it moves a page, as it does all the time between NUMA
// nodes.
void CodeHistory::note_faults(const Slice& slice) {
  for (const Wait& wait : slice.waits) {
    if (wait.kind != WaitKind::fault) continue;
    if (faults_on_file_.size() > kMostPlaces) faults_on_file_.clear();
    if (wait.place) faults_on_file_[*wait.place] |= wait.who != 0;
    faults_on_file_[kLatestFault] = wait.who != 0;
  }
}

bool CodeHistory::is_reading(const StackSample& sample, Phase phase) const {
  const bool* known = find_in(faults_on_file_, sample.place);
  if (!known) known = find_in(faults_on_file_, kLatestFault);
  const bool faults_on_file = sample.sleep == WaitKind::fault && (!known || *known);
  return is_input(phase) ||
         (phase == Phase::none && (sample.sleep == WaitKind::read || faults_on_file));
}

bool CodeHistory::is_loader(const UnknownFunction& function) const {
  const FunctionUse* use = find_in(functions_, function.key);
  if (!use) return false;
  const bool has_the_steps_outside = steps_ && use->computing == 0 && !use->sleeps;
  if (!function.is_iterator) {
    return has_the_steps_outside && use->entries >= kFewestEntries &&
           use->reading_entries >= kFewestReadingEntries &&
           ratio(use->reading_entries, use->entries) >= kLeastReadingEntries;
  }
  const bool is_left = 1 - ratio(use->inside, samples_ - use->first + 1) >= kLeastOutside;
  return (is_left || has_the_steps_outside) &&
         ratio(use->computing, use->inside) < kMostlyComputing;
}

bool CodeHistory::has_own_loader() const { return in_own_loader_ >= kFewestInLoader; }

Phase CodeHistory::phase_of(const StackMeaning& stack) const {
  const auto loads = [&](const UnknownFunction& function) { return is_loader(function); };
  const bool may_be_in_loader = stack.phase == Phase::none || stack.phase == Phase::loading;
  if (may_be_in_loader && std::ranges::any_of(stack.callers, loads)) return Phase::batch;
  const bool may_be_the_step = naps_in_callbacks_ && !naps_elsewhere_;
  return stack.is_in_callback && !may_be_the_step ? Phase::logging : stack.phase;
}

const StackMeaning* CodeHistory::stack_at(std::optional<std::uint32_t> place) const {
  const SharedMeaning* stack = place ? find_in(places_, *place) : nullptr;
  return stack ? stack->get() : nullptr;
}

const StackMeaning* CodeHistory::stack_of(const Slice& slice, const Wait& wait) const {
  if (const StackMeaning* stack = stack_at(wait.place)) return stack;
  const bool is_it =
      slice.waits.size() == 1 && slice.start <= inspected_at_ && inspected_at_ <= slice.end;
  return is_it ? inspected_.get() : nullptr;
}

bool CodeHistory::writes_in(Phase phase, Nanos time) const {
  const PhaseUse& use = use_of(phase);
  return use.samples > reading_ &&
         (ratio(use.samples, samples_) >= kOftenWriting || time < use.last + kAfterWriting);
}

Phase CodeHistory::phase_around(Nanos time) const {
  if (phase_changes_.empty()) return Phase::none;
  const auto later = std::ranges::upper_bound(phase_changes_, time, {},
                                              [](const auto& change) { return change.first; });
  const Phase phase = (later == phase_changes_.begin() ? later : later - 1)->second;
  if ((phase != Phase::checkpoint && phase != Phase::logging) || writes_in(phase, time))
    return phase;
  return has_been_in(Phase::loading) ? Phase::loading : Phase::none;
}

void CodeHistory::count_callers(const StackSample& sample, const StackMeaning& stack) {
  if (functions_.size() > kMostFunctionsUsed) functions_.clear();
  for (const UnknownFunction& function : stack.callers) {
    FunctionUse& use = functions_[function.key];
    if (use.last == samples_) continue;  // it is recursive
    if (use.inside++ == 0) use.first = samples_;
    if (use.entries == 0 || use.last + 1 < samples_) ++use.entries;
    use.last = samples_;
    use.computing += stack.phase == Phase::compute || stack.phase == Phase::ranks ? 1 : 0;
    if (is_reading(sample, stack.phase) &&
        std::exchange(use.last_reading_entry, use.entries) != use.entries) {
      ++use.reading_entries;
    }
    use.sleeps |= stack.phase == Phase::none && sample.sleep == WaitKind::timer;
  }
}

void CodeHistory::note_progress(const StackSample& sample, Phase phase) {
  const bool is_step =
      phase == Phase::compute || (phase == Phase::none && sample.sleep == WaitKind::timer);
  steps_ |= is_step;
  const bool is_past_first_batch = (is_step && has_been_in(Phase::loading)) ||
                                   ((is_step || phase == Phase::none) && takes_batches());
  if (first_step_ == 0 && is_past_first_batch) first_step_ = sample.time;
  if (phase != Phase::none && phase != Phase::importing &&
      (phase_changes_.empty() || phase_changes_.back().second != phase)) {
    phase_changes_.emplace_back(sample.time, phase);
  }
}

void CodeHistory::add(const StackSample& sample, const SharedMeaning& stack) {
  if (sample.ran > 0) runs_.push_back({sample.time, sample.ran, stack, sample.collects_garbage});
  if (sample.place != 0) {
    if (places_.size() > kMostPlaces) places_.clear();
    places_[sample.place] = stack;
  }
  if (sample.call == 0) return;

  if (sample.ran == 0 && sample.place == 0) {
    inspected_ = stack;
    inspected_at_ = sample.time;
  }
  if (!latest_ || latest_->hash() != stack->hash()) at_latest_since_ = sample.time;
  latest_ = stack;
  if (sample.sleep == WaitKind::timer &&
      (stack->phase == Phase::none || stack->phase == Phase::compute))
    (stack->is_in_callback ? naps_in_callbacks_ : naps_elsewhere_) = true;

  ++samples_;
  last_in_python_ = sample.time;
  if (!stack->entry.empty()) entry_ = stack->entry;
  phases_[static_cast<std::size_t>(stack->phase)] = {use_of(stack->phase).samples + 1, sample.time};
  const bool is_on_own_socket = stack->phase == Phase::none && sample.sleep == WaitKind::socket;
  if (is_reading(sample, stack->phase) || is_on_own_socket) ++reading_;
  if (!sample.is_cut) count_callers(sample, *stack);
  const Phase phase = phase_of(*stack);
  if (phase != stack->phase && phase == Phase::batch)
    in_own_loader_ += sample.sleep ? kFewestInLoader : 1;
  note_progress(sample, phase);
}

void CodeHistory::drop_before(Nanos time) {
  while (!runs_.empty() && runs_.front().time < time) runs_.pop_front();
  const auto later = std::ranges::find_if(phase_changes_,
                                          [&](const auto& change) { return change.first >= time; });
  if (later != phase_changes_.begin()) phase_changes_.erase(phase_changes_.begin(), later - 1);
}

}  // namespace whystall
