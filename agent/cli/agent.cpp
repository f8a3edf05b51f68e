#include "daemon/agent.h"

#include "cli/commands.h"
#include "cli/terminal.h"

namespace whystall {

Result<Outcome> agent_command(const Options& options) {
  const Occasion occasion = options.check_config ? Occasion::config_check : Occasion::start;
  return settings_from(options)
      .and_then([&](Settings&& settings) { return plan_agent(std::move(settings), occasion); })
      .and_then([&](const AgentPlan& plan) {
        if (options.check_config) return print_result("the configuration is valid\n");
        return run_agent(plan, [options] { return settings_from(options); });
      })
      .map([] { return Outcome::done; });
}

}  // namespace whystall
