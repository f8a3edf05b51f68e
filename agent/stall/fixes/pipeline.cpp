#include "stall/fixes/pipeline.h"

#include <algorithm>
#include <map>

#include "base/numbers.h"

namespace whystall {
namespace {

constexpr double kNoTime = 1e-9;
constexpr std::size_t kFewestBatches = 48;
constexpr std::size_t kLongestEpoch = 1024;

// How long a batch and a step take, with so many at work.
struct Lengths {
  double make = 0;
  double step = 0;
};

// Of each number of tasks that want a CPU, if each of `count` does with the same chance.
std::vector<double> chances_of(std::size_t count, double chance) {
  std::vector<double> chances{1};
  for (std::size_t i = 0; i < count; ++i) {
    chances.push_back(0);
    for (std::size_t k = i + 1; k > 0; --k)
      chances[k] = chances[k] * (1 - chance) + chances[k - 1] * chance;
    chances[0] *= 1 - chance;
  }
  return chances;
}

// How much longer a task's running takes beside that many others, and perhaps one more.
double slowdown_among(const std::vector<double>& chances, double one_more, double cpus) {
  double slowdown = 0;
  for (std::size_t k = 0; k < chances.size(); ++k) {
    const auto others = static_cast<double>(k);
    slowdown += chances[k] * ((1 - one_more) * std::max(1.0, (others + 1) / cpus) +
                              one_more * std::max(1.0, (others + 2) / cpus));
  }
  return slowdown;
}

Lengths lengths_with(const Pipeline& pipeline, std::size_t makers, bool is_stepping) {
  constexpr int kRounds = 12;
  const auto& [make_cpu, make_wait] = pipeline.make;
  const auto& [step_cpu, step_wait] = pipeline.step;
  Lengths lengths{pipeline.make.total(), pipeline.step.total()};
  for (int round = 0; round < kRounds; ++round) {
    const double maker_wants = share(lengths.make - make_wait, lengths.make);
    const double trainer_wants = is_stepping ? share(lengths.step - step_wait, lengths.step) : 0;
    lengths.make =
        make_wait +
        make_cpu * slowdown_among(chances_of(std::max<std::size_t>(makers, 1) - 1, maker_wants),
                                  trainer_wants, pipeline.cpus);
    lengths.step =
        step_wait + step_cpu * slowdown_among(chances_of(makers, maker_wants), 0, pipeline.cpus);
  }
  return {std::max(lengths.make, kNoTime), std::max(lengths.step, kNoTime)};
}

class Replay {
 public:
  explicit Replay(const Pipeline& pipeline) : pipeline_(pipeline) {
    for (std::size_t i = 0; i < pipeline.workers; ++i) workers_.push_back({i, size_of(i)});
  }

  // Returns the time at which the trainer has finished that many steps.
  double run_until(std::size_t steps, std::size_t last_batch) {
    while (true) {
      if (step_left_ <= kNoTime) {
        if (taken_ == steps) return now_;
        if (workers_[taken_ % workers_.size()].batch > taken_) {
          ++taken_;
          step_left_ = 1;
        }
      }
      advance(std::min(last_batch, taken_ + workers_.size() * pipeline_.prefetch));
    }
  }

 private:
  struct Maker {
    std::size_t batch = 0;
    double left = 0;  // in mean batches
  };

  double size_of(std::size_t batch) const {
    return pipeline_.sizes.empty() ? 1 : pipeline_.sizes[batch % pipeline_.sizes.size()];
  }

  // To the next end of a batch or of a step. Only the batches before `asked_for` may be made.
  void advance(std::size_t asked_for) {
    const auto is_busy = [&](const Maker& maker) { return maker.batch < asked_for; };
    const std::pair load(static_cast<std::size_t>(std::ranges::count_if(workers_, is_busy)),
                         step_left_ > kNoTime);
    const auto [entry, is_new] = known_.try_emplace(load);
    if (is_new) entry->second = lengths_with(pipeline_, load.first, load.second);
    const Lengths& lengths = entry->second;

    double time = load.second ? step_left_ * lengths.step : std::numeric_limits<double>::max();
    for (const Maker& maker : workers_) {
      if (is_busy(maker)) time = std::min(time, maker.left * lengths.make);
    }
    now_ += time;
    step_left_ -= time / lengths.step;
    for (Maker& maker : workers_) {
      if (!is_busy(maker)) continue;
      maker.left -= time / lengths.make;
      if (maker.left > kNoTime) continue;
      maker.batch += workers_.size();
      maker.left = size_of(maker.batch);
    }
  }

  const Pipeline& pipeline_;
  std::vector<Maker> workers_;
  std::map<std::pair<std::size_t, bool>, Lengths> known_;
  std::size_t taken_ = 0;
  double step_left_ = 0;
  double now_ = 0;
};

double replay(const Pipeline& pipeline) {
  if (pipeline.workers == 0) {
    return pipeline.step.wait + pipeline.make.wait +
           (pipeline.step.cpu + pipeline.make.cpu) / std::min(pipeline.cpus, 1.0);
  }
  Replay run(pipeline);
  if (pipeline.epoch > 0) {
    const std::size_t batches = std::min(pipeline.epoch, kLongestEpoch);
    return ratio(run.run_until(batches, batches), batches) +
           ratio(pipeline.epoch_pause, pipeline.epoch);
  }
  // The first rounds fill the queues.
  const std::size_t rounds = (kFewestBatches + pipeline.workers - 1) / pipeline.workers;
  const std::size_t batches = pipeline.sizes.empty()
                                  ? std::max<std::size_t>(rounds, 4) * pipeline.workers
                                  : 2 * pipeline.sizes.size();
  const double start = run.run_until(batches, SIZE_MAX);
  return ratio(run.run_until(2 * batches, SIZE_MAX) - start, batches);
}

}  // namespace

double seconds_for_batch(const Pipeline& pipeline) {
  return std::max({replay(pipeline) + pipeline.saving, pipeline.shortest,
                   pipeline.all_cpu() / std::min(pipeline.cpus, pipeline.quota)});
}

}  // namespace whystall
