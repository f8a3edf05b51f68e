#include "stall/fixes/fixes.h"

#include <fmt/format.h>

#include "base/units.h"
#include "stall/fixes/remedies.h"

namespace whystall {
namespace {

// A fix that takes effort must be this much better than an easier one.
constexpr double kWorthTheEffort = 1.12;
// Shares of the time for a batch.
constexpr double kHardlyWaits = 0.92;
constexpr double kCpusAreFull = 0.85;

bool is_reached_with_less(const Remedy& remedy, const std::vector<Remedy>& all) {
  return remedy.takes_effort && remedy.fix.speedup &&
         std::ranges::any_of(all, [&](const Remedy& easier) {
           return !easier.takes_effort &&
                  easier.fix.speedup.value_or(0) * kWorthTheEffort >= *remedy.fix.speedup;
         });
}

std::string text_of(const Remedy& remedy) {
  const std::string text = remedy.fix.text + gain_phrase(remedy.fix);
  return remedy.after.empty() ? text : text + "; " + remedy.after;
}

// More workers are what everyone tries first.
bool defeats_more_workers(Reason reason) {
  return info(reason).group == ReasonGroup::cpu || reason == Reason::io_limit ||
         reason == Reason::rpc_limit || reason == Reason::queueing || reason == Reason::lock ||
         reason == Reason::backoff;
}

}  // namespace

std::string gain_phrase(const Fix& fix) {
  constexpr double kSmallGain = 1.2;
  if (!fix.speedup) return {};
  return fmt::format(": about {:.{}f} times as fast", *fix.speedup,
                     *fix.speedup < kSmallGain ? 2 : 1);
}

std::string next_limit(const Pipeline& changed, std::size_t cpus) {
  const double seconds = seconds_for_batch(changed);
  if (changed.step.total() + changed.saving >= kHardlyWaits * seconds) return {};
  if (changed.all_cpu() >= kCpusAreFull * changed.quota * seconds)
    return "then its CPU quota is the limit";
  if (changed.all_cpu() >= kCpusAreFull * changed.cpus * seconds)
    return fmt::format("then the job's {} {} the limit", format_count(cpus, "CPU"),
                       cpus == 1 ? "is" : "are");
  return "the loader then still holds it up";
}

void plan_fixes(const RankContext& context, Verdict& verdict) {
  const Forecast forecast(context, verdict.causes);
  std::vector<Remedy> found;
  for (const Cause& cause : verdict.causes) {
    if (!defeats_more_workers(verdict.causes[0].reason) ||
        verdict.causes[0].reason == Reason::cpu_bound || cause.reason == Reason::worker_startup)
      add_loader_remedies(context, forecast, cause, found);
    add_cause_remedies(context, forecast, cause, found);
  }
  // The first cause's own advice comes before the gains from the lesser causes.
  const auto first_has_gain = std::ranges::any_of(found, [&](const Remedy& one) {
    return one.reason == verdict.causes[0].reason && one.fix.speedup;
  });
  std::ranges::stable_sort(found, std::greater{}, [&](const Remedy& one) {
    return std::tuple(one.comes_first && one.reason == verdict.causes[0].reason,
                      !first_has_gain && one.reason == verdict.causes[0].reason,
                      one.fix.speedup.value_or(0));
  });

  for (Cause& cause : verdict.causes) cause.advice.clear();
  std::set<std::string_view> settings;  // of `found`
  const std::string_view workers = forecast.loader().words.workers;
  for (const Remedy& remedy : found) {
    if (is_reached_with_less(remedy, found) || (remedy.fix.workers && settings.contains(workers)) ||
        !settings.insert(remedy.fix.setting).second)
      continue;
    if (remedy.fix.workers) settings.insert(workers);
    Fix& fix = verdict.fixes.emplace_back(remedy.fix);
    fix.text = text_of(remedy);
    auto& advice = std::ranges::find(verdict.causes, remedy.reason, &Cause::reason)->advice;
    advice.push_back(fix.text);
    if (!fix.command.empty()) advice.push_back(fix.command);
  }
  const Reason first = verdict.causes[0].reason;
  const auto are_replayed_in_vain = [&] {
    return forecast.fits() && !forecast.loader().has_threads && verdict.causes[0].subject.empty() &&
           forecast.speedup(forecast.with_workers(2 * forecast.present().workers + 1)) <
               kLeastSpeedup;
  };
  if (!settings.contains(workers) &&
      (first == Reason::cpu_bound ? are_replayed_in_vain() : defeats_more_workers(first))) {
    verdict.no_help = "more workers will not help";
    verdict.causes[0].advice.push_back(verdict.no_help);
  }
}

}  // namespace whystall
