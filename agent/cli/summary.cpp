#include <unistd.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "daemon/control/client.h"
#include "daemon/control/socket.h"
#include "stall/view/summaries.h"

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
  const std::string job = options.jobs.empty() ? own_slurm_job().value_or("") : options.jobs[0];
  return ask_for_summaries(*link, job)
      .and_then([&](const std::vector<JobSummary>& summaries) {
        return print_result(options.json ? summaries_json(summaries)
                                         : summaries_text(summaries, style_of(STDOUT_FILENO)));
      })
      .map([] { return Outcome::done; });
}

}  // namespace whystall
