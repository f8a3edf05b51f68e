#include "stall/view/summary.h"

#include <unistd.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "daemon/control/client.h"
#include "daemon/control/socket.h"

namespace whystall {

Result<Outcome> summary_command(const Options& options) {
  const auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());
  const auto link = connect_to_agent(settings->control.socket);
  if (!link) return Failure(link.error());
  if (!*link) {
    return fail(ErrorKind::unsupported,
                "a summary needs the agent, and none listens on " + settings->control.socket,
                "start it before the job: systemctl start whystall");
  }
  return ask_for_summary(*link, options.jobs.at(0))
      .and_then([&](const JobSummary& summary) {
        return print_result(options.json ? summary_json(summary)
                                         : summary_text(summary, style_of(STDOUT_FILENO)));
      })
      .map([] { return Outcome::done; });
}

}  // namespace whystall
