#include "service/agent.h"

#include "cli/commands.h"
#include "cli/terminal.h"

namespace whystall {

Result<Outcome> agent_command(const Options& options) {
  return settings_from(options)
      .and_then([&](const Settings& settings) {
        return options.check_config ? print_result("the configuration is valid\n")
                                    : run_agent(settings);
      })
      .map([] { return Outcome::done; });
}

}  // namespace whystall
