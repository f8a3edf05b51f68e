#include "stall/accounting/running_time.h"

#include "base/maps.h"
#include "stall/accounting/purposes.h"

namespace whystall {
namespace {

// Such a run has a sample of its own.
constexpr Nanos kLongRun = kLongestClockPeriod + kMillisecond;
// A tick with no samples, as the first of a run, takes those from this far around it.
constexpr Nanos kAround = 2 * kSecond;
// The trainer's own work for its loader is to start or stop workers, this close to when one does.
constexpr Nanos kTurnover = 50 * kMillisecond;

RunShares as_shares(RunShares weights) {
  const double total = total_of(weights);
  for (auto& [label, weight] : weights) weight /= total;
  return weights;
}

}  // namespace

RunningTime::RunningTime(const TaskTable& tasks, const Rank& rank, Span tick)
    : code_(tasks.threads.at(rank.trainer).code), tick_(tick) {
  for (const Worker& worker : rank.workers) {
    const Thread& loop = tasks.threads.at(worker.loop);
    if (loop.born_watched()) turnovers_.push_back(loop.latest.started);
    if (loop.latest.exited != 0) turnovers_.push_back(loop.latest.exited);
  }
  tasks.threads.at(rank.trainer).timeline.visit(tick, [&](const Slice& slice, double) {
    if (slice.ran > 0 && slice.ran < kLongRun) add_samples(span_of(slice), in_short_slices_);
  });
  if (in_short_slices_.empty())
    add_samples({tick.start - kAround, tick.end + kAround}, in_short_slices_);
  if (in_short_slices_.empty()) in_short_slices_[kUnlabelledRun] = 1;
  in_short_slices_ = as_shares(std::move(in_short_slices_));
}

RunLabel RunningTime::label_of(const RunSample& sample) const {
  const Phase phase = code_.phase_of(*sample.stack);
  const TimePart part = part_for(phase).value_or(TimePart::compute);
  if (sample.collects_garbage) return {is_loss(part) ? part : TimePart::overhead, {State::garbage}};
  if (phase == Phase::none) return kUnlabelledRun;
  const bool turns_over =
      part == TimePart::input && std::ranges::any_of(turnovers_, [&](Nanos time) {
        return std::abs(time - sample.time) < kTurnover;
      });
  if (turns_over) return {part, {State::startup}};
  return {part,
          {.state = State::cpu,
           .hands_off = part == TimePart::input && sample.stack->has(Clue::hands_off)}};
}

void RunningTime::add_samples(Span span, RunShares& weights) const {
  for (const RunSample& sample : code_.runs_in(span))
    weights[label_of(sample)] += to_seconds(sample.ran);
}

std::vector<const RunSample*> RunningTime::samples_of(TimePart part) const {
  std::vector<const RunSample*> found;
  for (const Span span : {tick_, Span{tick_.start - kAround, tick_.end + kAround}}) {
    for (const RunSample& sample : code_.runs_in(span)) {
      if (label_of(sample).first == part) found.push_back(&sample);
    }
    if (!found.empty()) break;
  }
  return found;
}

RunShares RunningTime::of(const Slice& slice) const {
  RunShares own;
  if (slice.ran >= kLongRun) add_samples(span_of(slice), own);
  return own.empty() ? in_short_slices_ : as_shares(std::move(own));
}

}  // namespace whystall
