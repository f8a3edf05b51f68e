#include <unistd.h>

#include "analysis/path/judge.h"
#include "cli/baselines.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "import/reports.h"
#include "view/json.h"
#include "view/path_text.h"

namespace whystall {

Result<Outcome> explain_command(const Options& options) {
  const auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());
  auto reports = load_path_reports(options.files);
  if (!reports) return Failure(reports.error());
  const auto baselines = load_baselines(options, *reports);
  if (!baselines) return Failure(baselines.error());

  const Explanation explanation =
      explain_paths(std::move(*reports), settings->tracing.rules, *baselines);
  return print_result(options.json ? explanation_json(explanation)
                                   : explanation_text(explanation, style_of(STDOUT_FILENO)))
      .map([&] {
        return options.check && explanation.judgement.has_problem() ? Outcome::problem_found
                                                                    : Outcome::done;
      });
}

}  // namespace whystall
