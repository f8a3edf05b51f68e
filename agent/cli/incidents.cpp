#include "store/incidents.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "stall/view/incident_list.h"

namespace whystall {

Result<Outcome> incidents_command(const Options& options) {
  const auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());
  const std::string& directory = settings->recorder.state_directory;
  const auto found = list_incidents(directory);
  if (!found) return Failure(found.error());
  // The usual one is missing only because no agent has run yet.
  if (std::error_code error;
      directory != kUsualStateDirectory && !std::filesystem::is_directory(directory, error))
    return fail(ErrorKind::bad_input, "there is no directory " + directory,
                "give the agent's --state-dir");

  for (const Error& error : found->unreadable) spdlog::warn("{}", printable(error.what));
  return print_result(options.json ? incidents_json(found->incidents)
                                   : incidents_text(found->incidents, style_of(STDOUT_FILENO)))
      .map([] { return Outcome::done; });
}

}  // namespace whystall
