#include "stall/fixes/forecast.h"

#include <cmath>

#include "base/maps.h"

namespace whystall {
namespace {

// Only ratios are predicted, so where steps are not counted any length will do.
constexpr double kNominalStep = 0.1;
// What it costs each side to pass a small batch between processes.
constexpr Pipeline::Work kHandOff{.cpu = 0.0005, .wait = 0.0003};
constexpr double kLeastCpus = 0.05;
constexpr double kFitsWithin = 0.2;
// A reason with this share of the stall sets the pace by itself.
constexpr double kSetsThePace = 0.5;
constexpr std::size_t kMostSizes = 256;
// Past this, a prediction rests on too little of the window.
constexpr double kLeastLeft = 0.02;

bool uses_cpu(const Activity& activity) {
  return activity.state == State::cpu || activity.state == State::copy ||
         activity.state == State::garbage;
}

bool is_a_wait(const Activity& activity) {
  return !uses_cpu(activity) && activity.state != State::cpu_wait &&
         activity.state != State::startup;
}

bool is_for_cpu(Reason reason) {
  return info(reason).group == ReasonGroup::cpu || reason == Reason::worker_startup;
}

}  // namespace

Forecast::Forecast(const RankContext& context, const std::vector<Cause>& causes)
    : context_(context),
      rank_(context.rank),
      ledger_(rank_.ledger),
      loader_(loader_of(rank_)),
      pauses_(find_pauses(rank_)) {
  const StepTimes steps = ledger_.steps.value_or(StepTimes()).within(ledger_.observed);
  measured_ = steps.seconds > 0 ? ratio(steps.seconds, steps.count) : kNominalStep;
  batches_ = ratio(ledger_.observed, measured_);
  const bool stalls = std::ranges::any_of(
      causes, [&](const Cause& cause) { return charged_to(cause.reason, TimePart::input) > 0; });
  measure_loop(stalls);
  measure_loader();
  measure_limits();
  if (stalls && present_.workers > 0) {
    measure_pauses();
    fit();
  }
  fits_ =
      loader_.workers && (present_.workers == 0 || std::abs(speedup(present_) - 1) < kFitsWithin);
}

double Forecast::charged_to(Reason reason, TimePart part) const {
  double seconds = 0;
  for (const auto& [blame, time] : rank_.losses)
    seconds += blame.reason == reason && blame.part == part ? time : 0;
  return seconds;
}

double Forecast::lost_in(TimePart part) const {
  double seconds = 0;
  for (const auto& [blame, time] : rank_.losses) seconds += blame.part == part ? time : 0;
  return seconds;
}

// What a GPU works through is a part of the step, and so is a stall too small to be a cause.
void Forecast::measure_loop(bool stalls) {
  const double saving = lost_in(TimePart::checkpoint);
  const bool is_own = loader_.workers == 0;
  const double taking =
      is_own ? 0 : std::min(ledger_.ran_for_input, total_where(ledger_.stall, uses_cpu));
  const double stall =
      stalls ? std::max(lost_in(TimePart::input) - rank_.gpu.copying - taking, 0.0) : 0;
  const double step = std::max(ledger_.observed - saving - stall - ledger_.cpu_denied,
                               kLeastLeft * ledger_.observed);
  const double ran =
      ledger_.ran - ledger_.ran_for_input + taking - total_where(ledger_.checkpoint, uses_cpu);
  present_.step.cpu = std::clamp(ran, 0.0, step) / batches_;
  present_.step.wait = step / batches_ - present_.step.cpu;
  present_.saving = saving / batches_;
}

void Forecast::measure_loader() {
  present_.workers = loader_.workers.value_or(1);
  const TimeByState& work = present_.workers == 0 ? ledger_.stall : ledger_.work;
  // A worker's first batch is a part of its start.
  const double made = std::max(batches_ - ledger_.worker_starts, batches_ / 2);
  present_.make = {total_where(work, uses_cpu) / made, total_where(work, is_a_wait) / made};
  if (present_.workers == 0) {
    const double exposed = share(lost_in(TimePart::input), rank_.stalled());
    helpers_cpu_ = present_.make.cpu * (1 - exposed);
    if (rank_.workers == 0)
      helpers_cpu_ += std::max(ledger_.ran_for_input + total_where(ledger_.work, uses_cpu) -
                                   total_where(work, uses_cpu),
                               0.0) /
                      made;
    present_.make = {present_.make.cpu * exposed, present_.make.wait * exposed};
  } else if (const double most =
                 ratio(static_cast<double>(present_.workers) * ledger_.observed, total_of(work));
             most < 1 && !loader_.has_threads && rank_.workers > present_.workers) {
    // The rest is another loader's.
    present_.make = {present_.make.cpu * most, present_.make.wait * most};
  }
}

// Ranks that share CPUs all get faster together, so each keeps its share of them.
void Forecast::measure_limits() {
  const CpuEvidence cpu = weigh_cpu(context_);
  const double own = (present_.step.cpu + present_.make.cpu + helpers_cpu_) * batches_;
  if (context_.job.ranks.size() > 1) {
    own_share_ = std::max(share(own, rank_.job_cpu_seconds), kLeastCpus);
  } else {
    present_.other_cpu =
        std::max(rank_.job_cpu_seconds - own - total_in_state(ledger_.work, State::startup), 0.0) /
        batches_;
  }
  const auto mask = static_cast<double>(rank_.placement.cpus.size());
  present_.cpus = std::max(own_share_ * (mask - cpu.foreign_cores), kLeastCpus);
  if (cpu.quota && cpu.quota->quota_us > 0 && cpu.quota->period_us > 0)
    present_.quota = own_share_ * ratio(cpu.quota->quota_us, cpu.quota->period_us);

  const double held =
      charged_to(Reason::io_limit, TimePart::input) + charged_to(Reason::queueing, TimePart::input);
  if (held > kSetsThePace * lost_in(TimePart::input)) present_.shortest = measured_;
}

// A late batch was asked for as many steps earlier as the queues are long.
void Forecast::measure_pauses() {
  if (!ledger_.steps) return;
  const std::vector<Step>& all = ledger_.steps->latest;
  const bool restarts =
      charged_to(Reason::worker_startup, TimePart::input) > 0 && ledger_.worker_starts > 0;
  if (restarts || (pauses_ && pauses_->start_epochs)) {
    std::vector<std::size_t> starts;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (all[i].starts_epoch) starts.push_back(i);
    }
    const double length =
        starts.size() > 1 ? ratio(starts.back() - starts.front(), starts.size() - 1)
        : restarts        ? batches_ * static_cast<double>(present_.workers) / ledger_.worker_starts
                          : pauses_->steps_apart;
    present_.epoch = static_cast<std::size_t>(std::max(std::round(length), 1.0));
    present_.epoch_pause = charged_to(Reason::worker_startup, TimePart::input) / batches_ * length;
    return;
  }
  if (!pauses_) return;
  const std::span steps = std::span(all).last(std::min(all.size(), kMostSizes));
  const double head_start =
      static_cast<double>(present_.workers * present_.prefetch) * present_.step.total();
  double in_pauses = 0;
  for (const Step& step : steps) {
    present_.sizes.push_back(step.taking >= pauses_->shortest ? to_seconds(step.taking) + head_start
                                                              : 0);
    in_pauses += present_.sizes.back();
  }
  const auto count = static_cast<double>(steps.size());
  const double usual = std::max(
      ratio(present_.make.total() * count - in_pauses, std::ranges::count(present_.sizes, 0.0)),
      present_.step.total() / count);
  double total = 0;
  for (double& size : present_.sizes) total += size = std::max(size, usual);
  for (double& size : present_.sizes) size *= count / total;
  present_.make.wait = std::max(total / count - present_.make.cpu, 0.0);
}

void Forecast::fit() {
  constexpr int kHalvings = 20;
  // Under these the measured work is right as it is, and the model of the wait is rough.
  double crowded = 0;
  for (const Reason reason :
       {Reason::cpu_quota, Reason::cpu_contention, Reason::io_limit, Reason::queueing})
    crowded += charged_to(reason, TimePart::input);
  if (crowded > kSetsThePace * lost_in(TimePart::input) || !present_.sizes.empty()) return;

  const Pipeline as_measured = present_;
  const bool restarts = present_.epoch_pause > 0;
  // Time is added as a wait. It is taken from the waits first, and then from the running.
  const auto adjust = [&](double seconds) {
    if (restarts)
      return void(present_.epoch_pause = std::max(as_measured.epoch_pause + seconds, 0.0));
    present_.make.wait = std::max(as_measured.make.wait + seconds, 0.0);
    present_.make.cpu = as_measured.make.cpu + std::min(as_measured.make.wait + seconds, 0.0);
  };
  const double reach = restarts ? as_measured.epoch_pause : as_measured.make.total() / 2;
  double low = -reach;
  double high = reach;
  for (int i = 0; i < kHalvings; ++i) {
    adjust((low + high) / 2);
    (seconds_for_batch(present_) < measured_ ? low : high) = (low + high) / 2;
  }
}

Pipeline Forecast::with_workers(std::size_t workers) const {
  Pipeline changed = present_;
  changed.workers = workers;
  if (present_.workers > 0) {
    changed.epoch_pause *= std::max(ratio(workers, present_.workers), 1.0);
    return changed;
  }
  changed.make.cpu += helpers_cpu_;
  for (Pipeline::Work* side : {&changed.make, &changed.step})
    *side = {side->cpu + kHandOff.cpu, side->wait + kHandOff.wait};
  return changed;
}

Pipeline Forecast::with_cpus(Pipeline pipeline, std::size_t more) const {
  pipeline.cpus += own_share_ * static_cast<double>(more);
  return pipeline;
}

Pipeline Forecast::without(Pipeline pipeline, Reason reason, double gone) const {
  double in_waits = 0;
  for (const auto& [blame, seconds] : rank_.losses)
    in_waits += blame.part == TimePart::input && !is_for_cpu(blame.reason) ? seconds : 0;
  if (!is_for_cpu(reason) && reason != Reason::slow_copy)
    pipeline.make.wait =
        std::max(pipeline.make.wait - present_.make.wait * gone *
                                          share(charged_to(reason, TimePart::input), in_waits),
                 0.0);
  pipeline.saving -= gone * charged_to(reason, TimePart::checkpoint) / batches_;
  const double in_step = charged_to(reason, TimePart::overhead) +
                         (reason == Reason::slow_copy ? rank_.gpu.copying : 0);
  const double from_step = std::min(gone * in_step / batches_, pipeline.step.total());
  const double from_waits =
      reason == Reason::garbage_collection ? 0 : std::min(from_step, pipeline.step.wait);
  pipeline.step = {std::max(pipeline.step.cpu - (from_step - from_waits), 0.0),
                   pipeline.step.wait - from_waits};

  if (reason == Reason::cpu_contention)
    pipeline.cpus = own_share_ * static_cast<double>(rank_.placement.cpus.size());
  if (reason == Reason::cpu_affinity)
    pipeline.cpus += own_share_ * static_cast<double>(rank_.placement.unused_cpus.size());
  if (reason == Reason::worker_startup) pipeline.epoch_pause = 0;
  if (reason == Reason::io_limit || reason == Reason::queueing) pipeline.shortest = 0;
  return pipeline;
}

double Forecast::speedup_by_saving(double seconds) const {
  return 1 / std::max(1 - ratio(seconds, ledger_.observed), kLeastLeft);
}

}  // namespace whystall
