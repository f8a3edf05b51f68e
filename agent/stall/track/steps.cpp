#include "stall/track/steps.h"

#include <cmath>
#include <numeric>
#include <ranges>

#include "base/maps.h"
#include "base/numbers.h"

namespace whystall {
namespace {

constexpr Nanos kShortestStep = 8 * kMillisecond;
// The loop's own code is a step if it runs for this long between two batches, as in a wait for a
// GPU.
constexpr Nanos kRunOfAStep = 5 * kMillisecond;

// A step that never sleeps is seen only by the clock, whose samples are up to 29 ms apart. Half of
// that is left of such a step after its first sample.
constexpr Nanos kRunThatIsAlwaysSeen = 15 * kMillisecond;

// Such a step is a break, as between a notebook's cells, and says nothing of the pace.
constexpr Nanos kBreak = 600 * kSecond;

// With fewer cycles, their counts could have a common divisor by chance.
constexpr std::uint64_t kFewestSureCycles = 2;
constexpr std::uint64_t kFewestChanceCycles = 8;
// A marker's count must leave less than this share of the variance of the cycles' lengths.
constexpr double kLeftUnexplained = 0.5;
constexpr double kNowAndThen = 0.04;
// A step is one call if one place has this share of the trainer's sleeps.
constexpr double kNearlyAllSleeps = 0.8;
// The clock meets a loader by chance in some cycles, even if a batch that is ready leaves no sign.
constexpr double kNearlyAllCycles = 0.9;

// These bound memory.
constexpr std::size_t kMostMarkers = 64;
constexpr Nanos kStaleMarker = 60 * kSecond;
constexpr std::size_t kMostVisits = 4096;
constexpr std::size_t kCyclesForPace = 32;

bool sleeps_on_io(const Pass& pass) {
  return pass.sleep && !is_channel_wait(*pass.sleep) && pass.sleep != WaitKind::timer;
}

}  // namespace

void StepCounter::Variance::add(double value) {
  ++count;
  sum += value;
  squares += value * value;
}

double StepCounter::Variance::value() const {
  return ratio(squares, count) - std::pow(ratio(sum, count), 2);
}

void StepCounter::close_cycle() {
  is_after_gap_ = false;
  open_.span.end = left_loader_;
  if (open_.span.start != 0) {
    ++closed_cycles_;
    sure_cycles_ += open_.is_sure ? 1 : 0;
    active_cycles_ += open_.takes_actively ? 1 : 0;
    long_cycles_ += open_.outside() >= kRunThatIsAlwaysSeen ? 1U : 0U;
    const double outside = std::log(to_seconds(std::max<Nanos>(open_.outside(), 1)));
    for (const auto& [place, visits] : open_.visits) {
      Marker& marker = markers_[place];
      const std::uint64_t count = visits.count();
      if (count < marker.fewest) marker.at_fewest = 0;
      marker.fewest = marker.cycles++ == 0 ? count : std::min(marker.fewest, count);
      marker.at_fewest += count == marker.fewest ? 1 : 0;
      marker.most = std::max(marker.most, count);
      marker.divisor = std::gcd(marker.divisor, count);
      marker.whole.add(outside);
      marker.each.add(outside - std::log(static_cast<double>(count)));
    }
  }
  cycles_.push_back(std::exchange(open_, {.span = {left_loader_, 0}}));
}

// Code that only makes batches may take turns with the loop's own code within one batch.
void StepCounter::note_loader(Nanos time, Phase phase, const StackMeaning& stack,
                              const Pass* pass) {
  if (open_.entered_loader != 0 && phase == Phase::batch && ran_outside_ >= kRunOfAStep)
    close_cycle();
  open_.is_sure |= pass || open_.entered_loader != 0;
  // PyTorch wakes a thread for each batch. Other loaders may do so only if a worker is idle.
  open_.takes_actively |=
      !pass || sleeps_on_io(*pass) || (!pass->sleep && stack.has(Clue::data_loader));
  open_.starts_epoch |= stack.has(Clue::starts_epoch);
  if (open_.entered_loader == 0) open_.entered_loader = time;
  left_loader_ = ran_outside_ = 0;
}

void StepCounter::note_outside(Nanos time, bool is_step) {
  if (left_loader_ == 0) left_loader_ = time;
  if (is_step && open_.entered_loader != 0) close_cycle();
}

void StepCounter::note_pass(const Pass& pass, const CodeHistory& code) {
  const StackMeaning* stack = code.stack_at(pass.place);
  if (!stack) return;
  const Phase phase = code.phase_of(*stack);
  if (is_input(phase)) return note_loader(pass.time, phase, *stack, &pass);
  // A file, a server or a log can be met in the middle of a batch.
  const bool may_be_loading = sleeps_on_io(pass);
  const bool is_training = phase == Phase::compute || phase == Phase::ranks;
  if (!is_training && (phase != Phase::none || may_be_loading)) return;

  note_outside(pass.time, true);
  if (may_be_loading || (markers_.size() >= kMostMarkers && !markers_.contains(pass.place))) return;
  Marker& marker = markers_[pass.place];
  marker.computes = is_training;
  marker.last = pass.time;
  marker.sleeps += pass.sleep ? 1U : 0U;
  sleeps_ += pass.sleep ? 1U : 0U;
  Visits& visits = open_.visits[pass.place];
  visits.times.push_back(pass.time);
  if (visits.times.size() <= kMostVisits) return;
  visits.forgotten += kMostVisits / 2;
  visits.times.erase(visits.times.begin(), visits.times.begin() + kMostVisits / 2);
}

void StepCounter::note_run(const RunSample& sample, const CodeHistory& code) {
  const Phase phase = code.phase_of(*sample.stack);
  if (is_input(phase)) return note_loader(sample.time, phase, *sample.stack, nullptr);
  if (phase == Phase::importing || !sample.stack->top) return;
  // The first sample stands for time that may have been the loader's.
  ran_outside_ += left_loader_ != 0 ? sample.ran : 0;
  note_outside(sample.time, phase == Phase::compute || phase == Phase::ranks);
}

void StepCounter::add(const std::vector<Pass>& passes, const CodeHistory& code) {
  const auto& runs = code.runs_in({read_until_, kAllTime.end});
  auto run = runs.begin();
  for (const Pass& pass : passes) {
    for (; run != runs.end() && run->time < pass.time; ++run) note_run(*run, code);
    note_pass(pass, code);
  }
  for (; run != runs.end(); ++run) note_run(*run, code);
  if (!runs.empty()) read_until_ = runs.back().time;
  if (passes.empty()) return;
  // The places of a program's start must not crowd out those of its loop.
  const Nanos stale =
      passes.back().time - (markers_.size() >= kMostMarkers ? kSecond : kStaleMarker);
  std::erase_if(markers_, [&](const auto& entry) {
    const auto& [place, marker] = entry;
    if (marker.last >= stale || 4 * marker.cycles > closed_cycles_) return false;
    sleeps_ -= marker.sleeps;
    open_.visits.erase(place);
    return true;
  });
}

void StepCounter::note_gap() {
  open_ = {};
  left_loader_ = ran_outside_ = 0;
  is_after_gap_ = true;
}

void StepCounter::drop_before(Nanos time) {
  while (cycles_.size() > kCyclesForPace && cycles_.front().span.end < time) cycles_.pop_front();
}

std::uint64_t StepCounter::passes_in_step(std::uint32_t place) const {
  const Marker* marker = find_in(markers_, place);
  if (!marker) return 0;
  const bool is_sure = sights_each_batch();
  if (marker->cycles < (is_sure ? kFewestSureCycles : kFewestChanceCycles)) {
    const bool is_the_one_call = !is_sure && marker->computes &&
                                 marker->sleeps >= kFewestChanceCycles &&
                                 ratio(marker->sleeps, sleeps_) >= kNearlyAllSleeps;
    return is_the_one_call ? 1 : 0;
  }
  if (marker->fewest == marker->most) return marker->fewest;
  // A loop that polls for its GPU passes more often in a longer step, but never just once. One that
  // accumulates gradients does so only at an epoch's end.
  if (is_sure &&
      (marker->fewest != marker->divisor || ratio(marker->at_fewest, marker->cycles) < kNowAndThen))
    return 0;
  return marker->each.value() < kLeftUnexplained * marker->whole.value() ? marker->divisor : 0;
}

bool StepCounter::is_usual_marker(std::uint32_t place) const {
  return passes_in_step(place) != 0 && 2 * markers_.at(place).cycles >= closed_cycles_;
}

// Calls visit(step, its end).
template <typename Visit>
void StepCounter::visit_steps(const Cycle& cycle, Visit visit) const {
  // The marker that most cycles have, since a log is written only now and then.
  const Visits* visits = nullptr;
  std::uint64_t in_step = 0;
  std::pair<std::uint64_t, std::uint64_t> best;
  for (const auto& [place, its_visits] : cycle.visits) {
    const std::uint64_t passes = passes_in_step(place);
    // With no arrival to count from, a rare place could lie anywhere in its step.
    if (passes == 0 || (cycle.span.start == 0 && !is_usual_marker(place))) continue;
    const std::pair rank(markers_.at(place).cycles, its_visits.count() / passes);
    if (visits && rank <= best) continue;
    best = rank;
    visits = &its_visits;
    in_step = passes;
  }

  Nanos start = cycle.span.start;
  const auto end_step = [&](Nanos end, Step step = {}) {
    step.length = end - start;
    step.taking = std::min(step.taking, step.length);
    if (start != 0 && end > start) visit(step, end);
    start = end;
  };
  if (visits) {
    if (visits->forgotten > 0) start = 0;
    // A marker lies somewhere within its step.
    const Nanos into_step = start != 0 ? visits->times[0] - start : 0;
    for (std::uint64_t i = start != 0 ? in_step : 0; i < visits->times.size(); i += in_step)
      end_step(visits->times[i] - into_step);
  }
  if (cycle.span.end != 0)
    end_step(cycle.span.end, {0, cycle.span.end - cycle.entered_loader, cycle.starts_epoch});
}

bool StepCounter::has_marker(std::uint64_t most_passes) const {
  return std::ranges::any_of(markers_, [&](const auto& entry) {
    return is_usual_marker(entry.first) && passes_in_step(entry.first) <= most_passes;
  });
}

Nanos StepCounter::overdue_for(Nanos now) const {
  constexpr Nanos kAtLeast = 60 * kSecond;
  constexpr Nanos kLongestSteps = 10;
  if (is_after_gap_ || (!cycles_.empty() && now - cycles_.back().span.end < kAtLeast)) return 0;
  const auto usual = pace();
  if (!usual) return 0;
  const Nanos since = now - usual->last_end;
  return since >= std::max(kAtLeast, kLongestSteps * usual->longest) ? since : 0;
}

std::optional<StepCounter::Pace> StepCounter::pace() const {
  if (!sights_each_batch() && !has_marker(kMostVisits)) return std::nullopt;
  Pace pace;
  Nanos count = 0;
  const auto add = [&](const Step& step, Nanos end) {
    pace.last_end = std::max(pace.last_end, end);
    if (step.length > kBreak && count > 0) return;
    ++count;
    pace.mean += step.length;
    pace.longest = std::max(pace.longest, step.length);
  };
  for (const Cycle& cycle : cycles_ | std::views::reverse | std::views::take(kCyclesForPace))
    visit_steps(cycle, add);
  visit_steps(open_, add);
  if (count == 0) return std::nullopt;
  pace.mean /= count;
  return pace;
}

// A stray sample, or a loader's start, can split one batch's arrival in two.
bool StepCounter::is_stray(const Cycle& cycle) const {
  if (cycle.span.start == 0 || cycle.outside() >= kShortestStep) return false;
  if (!cycle.starts_epoch && cycle.span.length() >= kShortestStep) return false;
  const auto is_usual = [&](const auto& entry) { return is_usual_marker(entry.first); };
  return std::ranges::none_of(cycle.visits, is_usual) && has_marker(kMostVisits);
}

std::optional<std::vector<Step>> StepCounter::ending_in(Span span) const {
  const auto usual = pace();
  if (!usual || usual->mean < kShortestStep) return std::nullopt;
  if (ratio(active_cycles_, closed_cycles_) < kNearlyAllCycles && !has_marker(1))
    return std::nullopt;
  if (2 * long_cycles_ <= closed_cycles_ && !has_marker(kMostVisits)) return std::nullopt;
  std::vector<Step> steps;
  Nanos strayed = 0;  // goes to the next step
  const auto add = [&](Step step, Nanos end) {
    step.length += std::exchange(strayed, 0);
    if (end > span.start && end <= span.end) steps.push_back(step);
  };
  bool follows_arrival = false;
  for (const Cycle& cycle : cycles_) {
    if (cycle.span.start >= span.end) break;
    if (is_stray(cycle)) {
      strayed += follows_arrival ? cycle.span.length() : 0;
      continue;
    }
    if (cycle.span.end > span.start) visit_steps(cycle, add);
    strayed = 0;
    follows_arrival = cycle.span.start != 0;
  }
  visit_steps(open_, add);
  return steps;
}

}  // namespace whystall
