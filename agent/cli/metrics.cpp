#include "cli/commands.h"
#include "cli/terminal.h"
#include "view/metric_reference.h"

namespace whystall {

Result<Outcome> metrics_command(const Options& /*options*/) {
  return print_result(metric_reference()).map([] { return Outcome::done; });
}

}  // namespace whystall
