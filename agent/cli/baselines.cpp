#include "cli/baselines.h"

#include <fmt/core.h>

#include "path/import/reports.h"
#include "path/rules/judge.h"

namespace whystall {

Result<std::vector<PathReport>> load_baselines(const Options& options,
                                               const std::vector<PathReport>& reports) {
  if (!options.baseline) return {};
  auto baselines = for_flag("--baseline", load_path_reports({*options.baseline}));
  if (!baselines || std::ranges::any_of(reports, [&](const PathReport& report) {
        return baseline_for(report, *baselines) != nullptr;
      })) {
    return baselines;
  }
  return fail(ErrorKind::bad_input,
              fmt::format("--baseline: {} is a trace to '{}', not to '{}'", *options.baseline,
                          baselines->front().target, reports.front().target),
              "save one with: whystall path HOST --json > FILE");
}

}  // namespace whystall
