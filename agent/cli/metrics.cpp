#include "cli/commands.h"
#include "cli/terminal.h"
#include "daemon/metric_catalogue.h"
#include "metrics/reference.h"

namespace whystall {

Result<Outcome> metrics_command(const Options& /*options*/) {
  return print_result(metric_reference(metric_catalogue())).map([] { return Outcome::done; });
}

}  // namespace whystall
