#include <unistd.h>

#include "cli/commands.h"
#include "cli/diagnose_run.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "stall/report/baseline.h"
#include "stall/view/flames.h"
#include "stall/view/json.h"
#include "stall/view/page.h"
#include "stall/view/report_text.h"

namespace whystall {
namespace {

constexpr Nanos kUsualDiagnosis = 10 * kSecond;

Result<Report> report_from(const Options& options) {
  return Source::open(options, 0)
      .and_then([](Source&& source) { return run_diagnosis(source, {}); })
      .map([](DiagnoseRun&& done) { return std::move(done.overview.report); });
}

Result<Report> earlier_report(const Options& options) {
  if (!options.baseline) return Report();
  const bool is_piped = options.baseline == "-";
  if (is_piped && options.from == "-")
    return fail(ErrorKind::bad_input, "--from and --baseline cannot both read standard input",
                "name a file");
  // The baseline was recorded when the job had other PIDs, and perhaps another number or cgroup. So
  // try --job and --cgroup on it, and else take all its jobs.
  Options earlier{.jobs = options.jobs,
                  .cgroups = options.cgroups,
                  .threshold = options.threshold,
                  .from = options.baseline,
                  .socket = options.socket};
  if (!is_piped && !(earlier.jobs.empty() && earlier.cgroups.empty())) {
    if (auto narrowed = report_from(earlier)) return narrowed;
  }
  earlier.jobs = earlier.cgroups = {};
  return for_flag("--baseline", report_from(earlier));
}

}  // namespace

Result<Outcome> diagnose_command(const Options& options) {
  const auto earlier = earlier_report(options);
  if (!earlier) return Failure(earlier.error());
  auto source = Source::open(options, kUsualDiagnosis);
  if (!source) return Failure(source.error());
  auto page = PageFile::open(options, options.html);
  if (!page) return Failure(page.error());
  auto folded = PageFile::open(options, options.folded);
  if (!folded) return Failure(folded.error());

  auto done = run_diagnosis(*source, {options.record, options.perfetto, options.html.has_value()});
  if (!done) return Failure(done.error());
  Report& report = done->overview.report;
  if (options.baseline) compare_with_baseline(*earlier, *options.baseline, report);

  const auto saved = page->save([&] { return report_page(done->overview, done->host); });
  const auto folded_up = folded->save([&] { return folded_stacks(report); });
  const auto printed = print_result(options.json ? report_json(report)
                                                 : report_text(report, style_of(STDOUT_FILENO)));
  source->await_command();
  for (const Result<>& outcome : {printed, saved, folded_up, done->ending}) {
    if (!outcome) return Failure(outcome.error());
  }
  return options.check && report.has_problem() ? Outcome::problem_found : Outcome::done;
}

}  // namespace whystall
