#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/fixes/remedies.h"
#include "stall/fixes/requests.h"
#include "stall/fixes/shared_memory.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// Each worker and each prefetched batch takes memory.
constexpr std::size_t kMostNewWorkers = 24;
constexpr std::size_t kMostPrefetch = 16;
constexpr std::size_t kMostNewCpus = 32;

bool waits_for_a_source(Reason reason) {
  return reason == Reason::slow_device || reason == Reason::slow_filesystem ||
         reason == Reason::slow_server || reason == Reason::slow_metadata ||
         reason == Reason::distance;
}

Fix::Value value_of(std::size_t count) { return static_cast<double>(count); }

class LoaderRemedies {
 public:
  LoaderRemedies(const RankContext& context, const Forecast& forecast, const Cause& cause,
                 std::vector<Remedy>& remedies)
      : context_(context),
        forecast_(forecast),
        cause_(cause),
        remedies_(remedies),
        loader_(forecast.loader()),
        present_(forecast.present()),
        cpus_(context.rank.placement.cpus.size()) {}

  void add() {
    const Reason reason = cause_.reason;
    if (reason == Reason::worker_startup) return add_persistence();
    const bool is_own_work =
        (reason == Reason::cpu_bound || reason == Reason::unknown) && cause_.subject.empty();
    const bool is_rays = loader_.words.workers == "concurrency";
    if ((!is_own_work && !waits_for_a_source(reason) &&
         !(is_rays && reason == Reason::cpu_bound)) ||
        2 * context_.rank.stalled() < cause_.seconds)
      return;
    if (forecast_.pauses() && forecast_.pauses()->start_epochs) return add_endless_epoch();
    if (straggler(context_.rank) != 0 && !forecast_.pauses()) return add_any_order();
    if (!forecast_.fits() || may_be_saturated()) return add_unmeasured_workers();
    if (!present_.sizes.empty()) add_prefetch();
    // Python's threads may not run side by side.
    if (loader_.has_threads && reason == Reason::cpu_bound && loader_.words.where.empty())
      return add_unmeasured_workers();
    const bool workers_help = add_workers();
    if (reason == Reason::cpu_bound) add_cpus(way_to_more_cpus(context_), workers_help);
  }

 private:
  bool offer(Fix fix, const Pipeline& changed, std::size_t cpus, std::string_view condition = {}) {
    fix.speedup = forecast_.speedup(changed);
    if (*fix.speedup < kLeastSpeedup) return false;
    std::string after = next_limit(changed, cpus);
    const std::string room = shared_memory_condition(context_, loader_, present_, changed);
    for (const std::string_view more : {condition, std::string_view(room)}) {
      if (!more.empty()) after += fmt::format("{}{}", after.empty() ? "" : "; ", more);
    }
    const bool takes_effort = fix.setting == "cpus";
    remedies_.push_back({std::move(fix), cause_.reason, std::move(after), takes_effort});
    return true;
  }

  // One worker keeps any disk busy, so it takes several to raise the doubt.
  bool may_be_saturated() const {
    return cause_.reason == Reason::slow_device && present_.workers > 1 &&
           weigh_disk(context_, main_blame(context_.rank, cause_.reason).disk, false).busy >=
               kSaturated;
  }

  bool has_own_words() const {
    return loader_.words.workers != "workers" || !loader_.words.where.empty();
  }

  std::string workers_text(std::size_t to) const {
    if (present_.workers == 0 && context_.rank.workers > 0 && !loader_.words.prefetch.empty())
      return fmt::format("set {} from 0 to {} in the loader that has none", loader_.words.workers,
                         to);
    if (has_own_words())
      return fmt::format("set {} from {} to {}{}", loader_.words.workers, present_.workers, to,
                         loader_.words.where);
    if (present_.workers == 0)
      return fmt::format("make the batches ahead, in {}", format_count(to, "worker"));
    return fmt::format("raise the loader's workers from {} to {}", present_.workers, to);
  }

  std::size_t best_workers(std::size_t more_cpus) const {
    return smallest_that_serves(
        present_.workers + 1, present_.workers + kMostNewWorkers, [&](std::size_t workers) {
          return forecast_.speedup(forecast_.with_cpus(forecast_.with_workers(workers), more_cpus));
        });
  }

  bool add_workers() {
    const std::size_t to = best_workers(0);
    std::string_view condition;
    if (waits_for_a_source(cause_.reason) && to > 1)
      condition =
          "the source must serve more requests at once, or else the data needs a faster one";
    if (loader_.may_need_shards && to > 1) condition = "the dataset needs a shard for each";
    return offer({std::string(loader_.words.workers),
                  value_of(present_.workers),
                  value_of(to),
                  {},
                  workers_text(to)},
                 forecast_.with_workers(to), cpus_, condition);
  }

  void add_unmeasured_workers() {
    const bool has_room =
        cause_.reason != Reason::cpu_bound || weigh_cpu(context_).idle_cores >= 0.5;
    if (!has_room) return;
    Fix fix{.setting = std::string(loader_.words.workers)};
    if (loader_.workers && !loader_.has_threads) fix.from = value_of(*loader_.workers);
    fix.text = has_own_words()
                   ? fmt::format("raise {}{}", loader_.words.workers, loader_.words.where)
               : cause_.reason == Reason::cpu_bound ? "make the batches in more processes"
                                                    : "have the loader read more at once";
    remedies_.push_back({std::move(fix), cause_.reason,
                         may_be_saturated()
                             ? "that helps only if the device can serve more requests at once"
                             : ""});
  }

  // Workers change with the CPUs only if neither helps alone.
  void add_cpus(const CpuOffer& cpus, bool workers_help) {
    if (cpus.most <= cpus_) return;
    const std::size_t most = std::min(cpus.most - cpus_, kMostNewCpus);
    const auto pipeline_with = [&](std::size_t more, std::size_t workers) {
      return forecast_.with_cpus(
          workers == present_.workers ? present_ : forecast_.with_workers(workers), more);
    };
    for (const std::size_t workers :
         {present_.workers, workers_help ? present_.workers : best_workers(most)}) {
      const std::size_t more =
          cpus.is_all_or_none ? most : smallest_that_serves(1, most, [&](std::size_t count) {
            return forecast_.speedup(pipeline_with(count, workers));
          });
      Fix fix = cpus.fix_for(cpus_ + more);
      if (workers != present_.workers) {
        fix.workers = static_cast<double>(workers);
        fix.text += " and " + workers_text(workers);
      }
      if (offer(std::move(fix), pipeline_with(more, workers), cpus_ + more)) return;
    }
  }

  // Its present value cannot be seen, and is taken to be the default.
  void add_prefetch() {
    Pipeline changed = present_;
    const auto with_prefetch = [&](std::size_t batches) {
      changed.prefetch = batches;
      return forecast_.speedup(changed);
    };
    const std::size_t to =
        smallest_that_serves(present_.prefetch + 1, kMostPrefetch, with_prefetch);
    changed.prefetch = to;
    const std::string_view name = loader_.words.prefetch;
    offer({std::string(name.empty() ? "prefetch" : name),
           {},
           value_of(to),
           {},
           name.empty() ? fmt::format("let each worker run {} batches ahead", to)
                        : fmt::format("set {} to {}", name, to)},
          changed, cpus_, "that is if it is still at its default of 2");
  }

  void add_persistence() {
    const std::string_view name = loader_.words.persistent;
    Fix fix{std::string(name.empty() ? "persistent_workers" : name), false, true,
            forecast_.speedup_by_saving(cause_.seconds),
            name.empty() ? "keep the workers between epochs, as persistent_workers=True does"
                         : fmt::format("set {}=True", name)};
    if (!forecast_.fits() || present_.epoch == 0)
      return remedies_.push_back({std::move(fix), cause_.reason});
    offer(std::move(fix), forecast_.without(present_, Reason::worker_startup), cpus_);
  }

  // Every worker has that work to do before its first batch, and none can do it ahead.
  void add_endless_epoch() {
    remedies_.push_back(
        {{.setting = "epoch_length",
          .speedup = forecast_.speedup_by_saving(cause_.seconds * forecast_.pauses()->share),
          .text =
              "let the dataset run on from one epoch into the next, so that its buffers stay full"},
         cause_.reason});
  }

  // Each worker then makes batches at its own pace.
  void add_any_order() {
    if (loader_.words.in_order.empty()) return;
    Portion rates;
    double busy = 0;
    for (const auto& [tid, times] : context_.rank.ledger.worker_times) {
      const double seconds = times.running + times.awaiting_input;
      rates += {ratio(1, seconds), 1};
      busy += seconds;
    }
    Fix fix{std::string(loader_.words.in_order),
            true,
            false,
            {},
            fmt::format("set {}=False, so that no batch waits for the slow worker's",
                        loader_.words.in_order)};
    if (rates.part <= 0) return remedies_.push_back({std::move(fix), cause_.reason});
    const double scale = ratio(1 / rates.value(), busy / rates.whole) *
                         ratio(total_of(context_.rank.ledger.work) / context_.rank.ledger.observed *
                                   seconds_for_batch(present_),
                               present_.make.total());
    Pipeline changed = present_;
    changed.make = {present_.make.cpu * scale, present_.make.wait * scale};
    offer(std::move(fix), changed, cpus_);
  }

  const RankContext& context_;
  const Forecast& forecast_;
  const Cause& cause_;
  std::vector<Remedy>& remedies_;
  const Loader& loader_;
  const Pipeline& present_;
  std::size_t cpus_;
};

}  // namespace

void add_loader_remedies(const RankContext& context, const Forecast& forecast, const Cause& cause,
                         std::vector<Remedy>& remedies) {
  LoaderRemedies(context, forecast, cause, remedies).add();
}

}  // namespace whystall
