#include "store/incidents.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "daemon/control/client.h"
#include "daemon/control/socket.h"
#include "stall/view/incident_list.h"

namespace whystall {
namespace {

Result<std::vector<Incident>> incidents_in(const std::string& directory) {
  auto found = list_incidents(directory);
  if (!found) return Failure(found.error());
  // The usual one is missing only because no agent has run yet.
  if (std::error_code error;
      directory != kUsualStateDirectory && !std::filesystem::is_directory(directory, error))
    return fail(ErrorKind::bad_input, "there is no directory " + directory,
                "give the agent's --state-dir");
  for (const Error& error : found->unreadable) spdlog::warn("{}", printable(error.what));
  return std::move(found->incidents);
}

// The files are private, and only the agent knows where its own are. So it is asked, unless a
// directory that can be read was named or has some.
Result<std::vector<Incident>> find_incidents(const Options& options, const Settings& settings) {
  const std::string& directory = settings.recorder.state_directory;
  auto found = incidents_in(directory);
  const bool is_named = options.state_directory || directory != kUsualStateDirectory;
  if (found ? is_named || !found->empty() : found.error().kind != ErrorKind::unsupported)
    return found;
  const auto link = connect_to_agent(settings.control.socket);
  if (!link) return Failure(link.error());
  if (!*link) return found;
  return ask_for_incidents(*link);
}

}  // namespace

Result<Outcome> incidents_command(const Options& options) {
  return settings_from(options)
      .and_then([&](const Settings& settings) { return find_incidents(options, settings); })
      .and_then([&](const std::vector<Incident>& incidents) {
        return print_result(options.json ? incidents_json(incidents)
                                         : incidents_text(incidents, style_of(STDOUT_FILENO)));
      })
      .map([] { return Outcome::done; });
}

}  // namespace whystall
