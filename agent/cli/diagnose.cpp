#include <unistd.h>

#include <spdlog/spdlog.h>

#include "analysis/diagnosis.h"
#include "base/maps.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "service/blamed_paths.h"
#include "service/child.h"
#include "service/observation.h"
#include "view/json.h"
#include "view/report_text.h"

namespace whystall {
namespace {

constexpr Nanos kDefaultDuration = 10 * kSecond;
constexpr Nanos kShortestDuration = 100 * kMillisecond;
constexpr Nanos kLongestDuration = 86400 * kSecond;

Result<Nanos> duration_of(const Options& options) {
  if (!options.duration) return options.command.empty() ? kDefaultDuration : kLongestDuration;
  return for_flag("--duration",
                  parse_duration(*options.duration, kShortestDuration, kLongestDuration));
}

Result<Report> watch(const Settings& settings, Nanos duration, Pacer& pacer, Child* child) {
  Diagnosis diagnosis;
  ProgressBar progress(duration);
  ObservationHooks hooks{
      .on_frame = [&](Frame frame) { diagnosis.add(std::move(frame)); },
      .peers_to_probe = [&] { return diagnosis.peers_to_probe(settings.threshold); }};
  if (child) {
    pacer.also_stop_on(child->exit_descriptor());
    hooks.on_start = [&] { return child->release(); };
  } else {
    hooks.on_progress = [&](Nanos elapsed) { progress.show(elapsed); };
  }
  return observe(settings, duration, pacer, hooks).map([&] {
    return diagnosis.finish(settings.threshold);
  });
}

}  // namespace

Result<Outcome> diagnose_command(const Options& options) {
  auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());
  if (const bool* on = find_in(settings->collectors, kSchedCollector.name); on && !*on) {
    return fail(ErrorKind::bad_input, "diagnose needs the sched collector, which is turned off",
                "pass --collector.sched");
  }
  const auto duration = duration_of(options);
  if (!duration) return Failure(duration.error());
  auto pacer = Pacer::create();
  if (!pacer) return Failure(pacer.error());

  std::optional<Child> child;
  if (!options.command.empty()) {
    auto prepared = Child::prepare(options.command);
    if (!prepared) return Failure(prepared.error());
    settings->selection.pids.push_back(prepared->pid());
    child = std::move(*prepared);
  }

  auto report = watch(*settings, *duration, *pacer, child ? &*child : nullptr);
  if (!report) return Failure(report.error());
  trace_blamed_paths(
      *settings, [&] { return !pacer->is_stopped(); }, *report);
  const auto printed = print_result(options.json ? report_json(*report)
                                                 : report_text(*report, style_of(STDOUT_FILENO)));
  if (!printed) return Failure(printed.error());

  // We never end a job: if it outlasts --duration, it runs on unwatched.
  if (child && pacer->wait_for_other_stop()) {
    if (const int status = child->wait()) spdlog::warn("the command exited with status {}", status);
  }
  return options.check && report->has_problem() ? Outcome::problem_found : Outcome::done;
}

}  // namespace whystall
