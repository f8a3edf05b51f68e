// The settings for paths. One table serves the flags of path and explain, and the config file.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "base/result.h"
#include "path/model/path.h"

namespace whystall {

// Each target has a thread, and all share one rate of probes.
inline constexpr std::size_t kMostTargets = 16;

struct Tracing {
  TraceSettings trace;
  PathRules rules;

  // For the command.
  std::optional<std::uint64_t> count;
  std::optional<Nanos> interval;
  std::optional<Nanos> duration;

  // For the agent.
  std::vector<std::string> targets;
  int rate = 200;  // probes a second, over all targets
  Nanos window = 60 * kSecond;
};

struct TracingOption {
  std::string_view flags;  // such as "-c,--report-cycles"; empty if it is for the agent alone
  std::string_view key;  // under `probes` in the config file; empty if it is for the command alone
  std::string_view type;
  std::string_view help;
  std::function<Result<>(Tracing&, const std::string&)> set;
};

std::span<const TracingOption> probe_options();
std::span<const TracingOption> rule_options();

Result<> add_target(Tracing& tracing, const std::string& host);

// Checks the rules that span several values.
Result<> check_tracing(const Tracing& tracing);

}  // namespace whystall
