#include <unistd.h>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "collect/sampler.h"
#include "host/prerequisites.h"
#include "stall/view/json.h"
#include "view/doctor_text.h"

namespace whystall {

Result<Outcome> doctor_command(const Options& options) {
  const auto settings = settings_from(options);
  if (!settings) return Failure(settings.error());

  // Only really loading, attaching and reading proves that a collector works.
  Sampler sampler(*settings, Scope::selected_and_discovered);
  sampler.follow({.traces_io = true});
  const std::vector<CollectorStatus> statuses = sampler.sample().collectors;
  const Capabilities held = own_capabilities();
  return print_result(options.json ? doctor_json(statuses, held)
                                   : doctor_text(statuses, held, style_of(STDOUT_FILENO)))
      .map([&] { return sampler.check_required() ? Outcome::done : Outcome::unsupported; });
}

}  // namespace whystall
