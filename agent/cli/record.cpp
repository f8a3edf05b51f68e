#include <spdlog/spdlog.h>

#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/diagnose_run.h"
#include "cli/outputs.h"

namespace whystall {
namespace {

constexpr Nanos kUsualRecording = 60 * kSecond;

}  // namespace

// Recording runs the analysis too, since the verdict decides what is probed and traced.
Result<Outcome> record_command(const Options& options) {
  if (auto checked = check_outputs(options); !checked) return Failure(checked.error());
  auto source = Source::open(options, kUsualRecording);
  if (!source) return Failure(source.error());
  const auto done =
      run_diagnosis(*source, {.recording = options.record, .stops_with_recording = true});
  if (!done) return Failure(done.error());

  const Report& report = done->overview.report;
  if (done->ending) {
    spdlog::info("recorded {} of {}; open it with: whystall diagnose --from {}",
                 format_seconds(report.window_seconds), format_count(report.jobs.size(), "job"),
                 printable(shell_word(*options.record)));
  }
  source->await_command();
  return done->ending.map([] { return Outcome::done; });
}

}  // namespace whystall
