#include "cli/commands.h"
#include "cli/terminal.h"
#include "metrics/reference.h"

namespace whystall {

Result<Outcome> metrics_command(const Options& /*options*/) {
  return print_result(metric_reference()).map([] { return Outcome::done; });
}

}  // namespace whystall
