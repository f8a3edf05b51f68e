// The option tree. It is the only file that knows CLI11, which is slow to compile.
#include <sys/socket.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "model/collector.h"

namespace whystall {
namespace {

using Command = Result<Outcome> (*)(const Options&);

void add_text(CLI::App& app, const std::string& flag, const std::string& type,
              std::optional<std::string>& value, const std::string& help) {
  app.add_option_function<std::string>(
         flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(type);
}

void add_selectors(CLI::App& app, Options& options, const std::string& verb = "Watch") {
  const auto add = [&](const char* flag, const char* type, auto& values, const char* help) {
    app.add_option(flag, values, verb + help)->type_name(type)->allow_extra_args(false);
  };
  add("--pid", "PID", options.pids, " this process and its descendants");
  add("--job", "ID", options.jobs, " this job: a Slurm number, or an ID as diagnose prints it");
  add("--cgroup", "PATH", options.cgroups, " the processes in this cgroup and below it");
}

void add_probe_switch(CLI::App& app, Options& options) {
  app.add_flag("--no-probe", options.no_probe, "Never send probes of any kind");
}

void add_host_options(CLI::App& app, Options& options, std::string& log_level) {
  add_text(app, "--config.file", "FILE", options.config_file, "YAML settings; flags override them");
  add_text(app, "--path.procfs", "DIR", options.procfs, "Where the host's /proc is");
  add_text(app, "--path.sysfs", "DIR", options.sysfs, "Where the host's /sys is");
  for (const CollectorInfo& collector : kCollectors) {
    const std::string name(collector.name);
    app.add_flag_function(
           fmt::format("--collector.{0},!--no-collector.{0}", name),
           [&options, name](std::int64_t count) { options.collectors[name] = count > 0; },
           fmt::format("Require, or turn off: {}", collector.measures))
        ->take_last();
  }
  app.add_option("--log.level", log_level, "What to log to standard error (default: info)")
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
}

void add_tracing_options(CLI::App& app, Options& options, std::span<const TracingOption> table) {
  for (const TracingOption& option : table) {
    if (option.flags.empty()) continue;
    app.add_option_function<std::string>(
           std::string(option.flags),
           [&](const std::string& text) { options.tracing.emplace_back(&option, text); },
           std::string(option.help))
        ->type_name(std::string(option.type));
  }
}

void add_output_options(CLI::App& app, Options& options, const char* json_flags = "--json") {
  app.add_flag(json_flags, options.json, "Print JSON");
  app.add_flag("--check", options.check, "Exit with status 4 if a problem is found");
}

void add_judging_options(CLI::App& app, Options& options) {
  add_output_options(app, options, "-j,--json");
  add_text(app, "--baseline", "FILE", options.baseline, "Compare with an earlier report");
  add_tracing_options(app, options, rule_options());
}

// The short flags, and most of the long ones, are mtr's.
void add_path_options(CLI::App& path, Options& options) {
  const auto choice = [&](const char* flags, auto& field, auto value, const char* help) {
    return path.add_flag_callback(
        flags, [&field, value] { field = value; }, help);
  };
  path.add_option("HOST", options.host, "A name or an address")->required();
  auto* udp = choice("-u,--udp", options.protocol, Protocol::udp,
                     "Probe by UDP, which needs no root (default)");
  auto* tcp =
      choice("-T,--tcp", options.protocol, Protocol::tcp, "Probe by TCP SYN")->excludes(udp);
  choice("--icmp", options.protocol, Protocol::icmp, "Probe by ICMP echo")->excludes(udp, tcp);
  auto* ipv4 = choice("-4", options.family, AF_INET, "Use IPv4");
  choice("-6", options.family, AF_INET6, "Use IPv6")->excludes(ipv4);
  path.add_flag("-n,--no-dns", options.numeric, "Look up no names");
  path.add_flag_callback(
      "-b,--show-ips", [] {}, "Show addresses beside names (default)");
  path.add_flag("-r,-w,--report,--report-wide", options.report,
                "Print a report, with no live screen");
  add_tracing_options(path, options, probe_options());
  add_text(path, "--netns", "NAME", options.netns,
           "Send from this network namespace, by name or path");
  add_selectors(path, options, "Send from the network namespace of");
  add_judging_options(path, options);
}

void define_commands(CLI::App& app, Options& options, std::string& log_level, Command& chosen) {
  const auto add = [&](const char* name, Command command, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&chosen, command] { chosen = command; });
  };

  CLI::App& diagnose = add("diagnose", diagnose_command,
                           "Say how much time jobs lose waiting for data, why, and what to do");
  add_selectors(diagnose, options);
  add_text(diagnose, "--duration", "TIME", options.duration, "How long to watch (default: 10s)");
  add_text(diagnose, "--threshold", "RATIO", options.threshold,
           "A job that loses less than this is healthy (default: 0.1)");
  add_output_options(diagnose, options);
  add_probe_switch(diagnose, options);
  add_host_options(diagnose, options, log_level);
  diagnose.footer(
      "Selectors can be repeated; with none, jobs are discovered.\n"
      "After --, give a command to run and watch until it ends.");

  CLI::App& agent = add("agent", agent_command, "Watch all the time, and serve Prometheus metrics");
  add_text(agent, "--web.listen-address", "ADDRESS", options.listen_address,
           "Where to serve (default: :10470)");
  agent.add_flag("--config.check", options.check_config, "Check the settings, and exit");
  add_selectors(agent, options);
  agent.add_option("--probe.target", options.targets, "Trace the path to this host all the time")
      ->type_name("HOST")
      ->allow_extra_args(false);
  add_probe_switch(agent, options);
  add_host_options(agent, options, log_level);
  agent.footer("Selected jobs are watched as well as discovered ones.");

  add_path_options(add("path", path_command, "Trace every path to a host, and name the bad link"),
                   options);

  CLI::App& explain = add("explain", explain_command,
                          "Find the bad link in reports from whystall path, mtr or traceroute");
  explain.add_option("FILE", options.files, "Reports, or - for standard input")->required();
  add_judging_options(explain, options);

  CLI::App& doctor = add("doctor", doctor_command, "Say which collectors work here, and why not");
  doctor.add_flag("--json", options.json, "Print JSON");
  add_host_options(doctor, options, log_level);

  add("metrics", metrics_command, "List the agent's metrics");
}

int report(const Error& error) {
  std::string text = "whystall: " + printable(error.what) + "\n";
  if (!error.remedy.empty()) text += "  fix: " + printable(error.remedy) + "\n";
  std::fputs(text.c_str(), stderr);
  return static_cast<int>(error.kind);
}

int run(std::span<char*> arguments) {
  Options options;
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  if (dashes != arguments.end()) options.command.assign(dashes + 1, arguments.end());

  CLI::App app("Says why a training job waits for data.", "whystall");
  app.set_version_flag("--version", "whystall " + std::string(kVersion));
  app.require_subcommand(0, 1);
  std::string log_level = "info";
  Command command = nullptr;
  define_commands(app, options, log_level, command);
  try {
    app.parse(static_cast<int>(dashes - arguments.begin()), arguments.data());
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    const auto used = app.get_subcommands();
    return report(
        {ErrorKind::bad_input, error.what(),
         fmt::format("see whystall {}--help", used.empty() ? "" : used[0]->get_name() + " ")});
  }
  if (!command) {
    std::fputs(app.help().c_str(), stderr);
    return static_cast<int>(ErrorKind::bad_input);
  }
  if (dashes != arguments.end() && (command != diagnose_command || options.command.empty())) {
    return report({ErrorKind::bad_input, "-- must be followed by a command, and only in diagnose",
                   "write it like: whystall diagnose -- python train.py"});
  }

  spdlog::set_default_logger(spdlog::stderr_logger_mt("whystall"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S%z %l: %v");
  spdlog::set_level(spdlog::level::from_str(log_level));
  const Result<Outcome> outcome = command(options);
  return outcome ? static_cast<int>(*outcome) : report(outcome.error());
}

}  // namespace
}  // namespace whystall

int main(int count, char** arguments) {
  try {
    return whystall::run({arguments, static_cast<std::size_t>(count)});
  } catch (const std::exception& error) {
    return whystall::report({whystall::ErrorKind::failed,
                             std::string("internal error: ") + error.what(), "please report it"});
  }
}
