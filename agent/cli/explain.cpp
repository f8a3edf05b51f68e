#include <unistd.h>

#include "cli/baselines.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "path/import/reports.h"
#include "path/rules/judge.h"
#include "path/view/json.h"
#include "path/view/page.h"
#include "path/view/text.h"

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
  auto page = PageFile::open(options, options.html);
  if (!page) return Failure(page.error());
  const auto saved = page->save([&] { return explanation_page(explanation); });
  return print_result(options.json ? explanation_json(explanation)
                                   : explanation_text(explanation, style_of(STDOUT_FILENO)))
      .and_then([&] { return Result<>(saved); })
      .map([&] {
        return options.check && explanation.judgement.has_problem() ? Outcome::problem_found
                                                                    : Outcome::done;
      });
}

}  // namespace whystall
