#include "config/phases.h"

#include <fmt/core.h>

namespace whystall {
namespace {

// Each new function is compared with all of them.
constexpr std::size_t kMostPhaseEntries = 256;

Result<PhaseSetting> parse_phase_entry(Phase phase, const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string::npos) return PhaseSetting{phase, text, {}};
  const std::string function = text.substr(colon + 1);
  if (function.empty() || function.find_first_of(" \t\n/") != std::string::npos) {
    return fail(ErrorKind::bad_input,
                fmt::format("'{}' needs the name of one function after its colon", text),
                R"(write "FILE", "FILE:FUNCTION" or ":FUNCTION")");
  }
  if (function.find('.') != std::string::npos) {
    return fail(ErrorKind::bad_input, fmt::format("'{}' has a dot in its function", text),
                "leave out the class, which Python before 3.11 does not record");
  }
  return PhaseSetting{phase, text.substr(0, colon), function};
}

Key phase_list(std::vector<PhaseSetting>& phases, Phase phase) {
  const auto add = [&phases, phase](const std::string& text) -> Result<> {
    if (phases.size() == kMostPhaseEntries) {
      return fail(ErrorKind::bad_input,
                  fmt::format("the phases have more than {} entries", kMostPhaseEntries),
                  "name whole files, or folders with a closing slash");
    }
    return parse_phase_entry(phase, text).map([&](const PhaseSetting& entry) {
      phases.push_back(entry);
    });
  };
  return {add, true};
}

}  // namespace

Keys phase_keys(std::vector<PhaseSetting>& phases) {
  return {{"phases.input", phase_list(phases, Phase::batch)},
          {"phases.loader", phase_list(phases, Phase::loading)},
          {"phases.checkpoint", phase_list(phases, Phase::checkpoint)},
          {"phases.logging", phase_list(phases, Phase::logging)},
          {"phases.other_ranks", phase_list(phases, Phase::ranks)},
          {"phases.compute", phase_list(phases, Phase::compute)}};
}

}  // namespace whystall
