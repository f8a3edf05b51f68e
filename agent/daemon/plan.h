#pragma once

#include "base/background.h"
#include "config/settings.h"
#include "metrics/publish/plan.h"

namespace whystall {

enum class Occasion { start, config_check, reload };

// Settings that have passed every check, with what had to be read to check them.
struct AgentPlan {
  Settings settings;  // control.group is a number, so that nothing has to look it up again
  PublisherPlan publishing;
};

// The one list of the agent's checks. It changes nothing on the machine.
Result<AgentPlan> plan_agent(Settings settings, Occasion occasion);

// Sampling stands still while a reload waits, so each wait may cost no more than two ticks.
inline constexpr Nanos kLongestLookup = 2 * kSecond;

// Runs `use`, which returns a Result, and fails if `what` keeps it waiting for too long. `use` may
// then outlive this call.
template <typename Use>
std::invoke_result_t<Use> use_briefly(const std::string& what, Use use) {
  Detached attempt(std::move(use));
  if (attempt.await(monotonic_now() + kLongestLookup)) return attempt.take();
  return fail(ErrorKind::failed, what + " does not answer", "check the disk or server behind it");
}

}  // namespace whystall
