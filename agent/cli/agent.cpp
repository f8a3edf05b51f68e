#include "daemon/agent.h"

#include "cli/commands.h"
#include "cli/terminal.h"

namespace whystall {

Result<Outcome> agent_command(const Options& options) {
  return settings_from(options)
      .and_then([&](const Settings& settings) {
        return check_agent(settings, options.check_config).and_then([&] {
          return options.check_config
                     ? print_result("the configuration is valid\n")
                     : run_agent(settings, [options] { return settings_from(options); });
        });
      })
      .map([] { return Outcome::done; });
}

}  // namespace whystall
