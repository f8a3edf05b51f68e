// The option tree. No other file of the command knows CLI11, which is slow to compile.
#include <sys/socket.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include <fmt/format.h>
#include <csignal>

#include "base/program/option_tree.h"
#include "base/program/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "frame/collector.h"

namespace whystall {
namespace {

using Command = std::function<Result<Outcome>(const Options&)>;

CLI::Option* add_text(CLI::App& app, const std::string& flag, const std::string& type,
                      std::optional<std::string>& value, const std::string& help) {
  return app
      .add_option_function<std::string>(
          flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(type);
}

void add_selectors(CLI::App& app, Options& options, const std::string& verb = "Watch") {
  const auto add = [&](const char* flag, const char* type, auto& values, const char* help) {
    app.add_option(flag, values, verb + help)->type_name(type)->allow_extra_args(false);
  };
  add("--pid", "PID", options.pids, " this process and its descendants");
  add("--job", "ID", options.jobs, " this job, by its ID or as squeue or kubectl names it");
  add("--cgroup", "PATH", options.cgroups, " the processes in this cgroup and below it");
}

void add_probe_switch(CLI::App& app, Options& options) {
  app.add_flag("--no-probe", options.no_probe, "Never send probes of any kind");
}

void add_host_options(CLI::App& app, Options& options, std::string& log_level) {
  add_text(app, "--config.file", "FILE", options.config_file, "YAML settings; flags override them");
  add_text(app, "--path.procfs", "DIR", options.procfs, "Where the host's /proc is");
  add_text(app, "--path.sysfs", "DIR", options.sysfs, "Where the host's /sys is");
  app.add_option("--rdma.exclude", options.excluded_rdma,
                 "Leave this RDMA device alone; * matches any text")
      ->type_name("NAME")
      ->allow_extra_args(false);
  for (const CollectorInfo& collector : kCollectors) {
    const std::string name(collector.name);
    app.add_flag_function(
           fmt::format("--collector.{0},!--no-collector.{0}", name),
           [&options, name](std::int64_t count) { options.collectors[name] = count > 0; },
           fmt::format("Require, or turn off: {}", collector.measures))
        ->take_last();
  }
  app.add_option("--log.level", log_level, "What to log to standard error (default: info)")
      ->type_name("LEVEL")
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
  add_text(app, "--html", "FILE", options.html,
           "Also write a page that needs no other file; - is standard output");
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

void add_socket_option(CLI::App& app, Options& options) {
  add_text(app, "--control.socket", "PATH", options.socket,
           fmt::format("The agent's socket (default: {})", kUsualSocket));
}

void add_state_option(CLI::App& app, Options& options) {
  add_text(app, "--state-dir", "DIR", options.state_directory,
           fmt::format("Where incidents are kept (default: {})", kUsualStateDirectory));
}

// For the commands that watch jobs.
void add_watch_options(CLI::App& app, Options& options, std::string& log_level) {
  add_text(app, "--threshold", "RATIO", options.threshold,
           "A job that loses less than this is healthy (default: 0.1)");
  app.add_flag("--no-agent", options.no_agent, "Work alone, even if an agent is running");
  add_socket_option(app, options);
  add_probe_switch(app, options);
  add_host_options(app, options, log_level);
}

void add_replay_options(CLI::App& app, Options& options) {
  add_text(app, "--from", "FILE", options.from,
           "Read a recording or an incident; - is standard input");
  add_text(app, "--start", "TIME", options.start, "Begin this far into it");
}

void define_diagnose(CLI::App& diagnose, Options& options, std::string& log_level) {
  add_selectors(diagnose, options);
  add_text(diagnose, "--duration", "TIME", options.duration, "How long to watch (default: 10s)");
  add_text(diagnose, "--last", "TIME", options.last, "Answer at once, from the agent's history");
  add_replay_options(diagnose, options);
  add_text(diagnose, "--baseline", "FILE", options.baseline, "Compare with an earlier recording");
  add_output_options(diagnose, options);
  add_text(diagnose, "--perfetto", "FILE", options.perfetto,
           "Also write a trace of each trainer and worker");
  add_text(diagnose, "--folded", "FILE", options.folded,
           "Also write the stacks behind the loss, for a flame graph");
  add_text(diagnose, "--record", "FILE", options.record, "Also write a recording");
  add_watch_options(diagnose, options, log_level);
  diagnose.footer(
      "Selectors can be repeated; with none, jobs are discovered.\n"
      "After --, give a command to run and watch until it ends.");
}

void define_top(CLI::App& top, Options& options, std::string& log_level) {
  add_selectors(top, options);
  add_replay_options(top, options);
  add_text(top, "--duration", "TIME", options.duration, "Stop after this long");
  add_text(top, "--interval", "TIME", options.interval, "Time between updates (default: 1s)");
  add_watch_options(top, options, log_level);
  top.footer("Press ? for the keys. Without a terminal, it prints plain updates.");
}

void define_record(CLI::App& record, Options& options, std::string& log_level) {
  add_text(record, "-o,--output", "FILE", options.record, "Where to write; - is standard output")
      ->required();
  add_selectors(record, options);
  add_text(record, "--duration", "TIME", options.duration, "How long to record (default: 60s)");
  add_text(record, "--last", "TIME", options.last, "Save this much of the agent's history");
  add_watch_options(record, options, log_level);
  record.footer("After --, give a command to run and record until it ends.");
}

void define_cluster(CLI::App& cluster, Options& options) {
  ClusterOptions& given = options.cluster;
  const auto add = [&](const char* flag, const char* type, std::string& value, const char* help) {
    return cluster.add_option(flag, value, help)->type_name(type);
  };
  CLI::Option* store =
      add("--prometheus", "URL", given.url, "A Prometheus, or anything with its query API");
  CLI::Option* since = add("--since", "TIME", given.since,
                           "How far back to look; 1h or more adds the bill (default: 15m)");
  cluster.add_option("--from", options.files, "Join the epilog's summaries, in place of a store")
      ->type_name("PATH")
      ->excludes(store, since);
  add("--job", "ID", given.job, "Report only on this job: its number, ID, name or pod");
  cluster.add_option("--label", given.labels, "Read only the series with this label")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  add_text(cluster, "--threshold", "RATIO", options.threshold,
           "A job that loses less than this is healthy (default: 0.1)");
  cluster.add_flag("--adaptive-routing", given.adaptive_routing,
                   "The switches spray RoCE packets, though not probes");
  add_output_options(cluster, options);
  add_text(cluster, "--bearer-token-file", "FILE", given.token_file, "Send this token");
  add_text(cluster, "--user", "NAME", given.user, "Log in as this user");
  add_text(cluster, "--password-file", "FILE", given.password_file, "...with this password");
  add_text(cluster, "--tenant", "ID", given.tenant, "For a store that has several");
  add("--tenant-header", "NAME", given.tenant_header, "Its header (default: X-Scope-OrgID)");
  add("--ca-file", "FILE", given.tls.authority, "Trust this authority, and no other");
  add("--cert-file", "FILE", given.tls.certificate, "A client certificate");
  add("--key-file", "FILE", given.tls.key, "...and its key");
  add("--timeout", "TIME", given.timeout, "For each query (default: 30s)");
}

void define_agent(CLI::App& agent, Options& options, std::string& log_level) {
  add_text(agent, "--web.listen-address", "ADDRESS", options.listen_address,
           "Where to serve (default: :10470)");
  add_text(agent, "--web.config.file", "FILE", options.web_config_file,
           "TLS and passwords, as for any Prometheus exporter");
  agent.add_flag("--config.check", options.check_config, "Check the settings, and exit");
  add_selectors(agent, options);
  agent.add_option("--probe.target", options.targets, "Trace the path to this host all the time")
      ->type_name("HOST")
      ->allow_extra_args(false);
  add_text(agent, "--mesh.peers-file", "FILE", options.mesh_members_file,
           "Probe a few of these agents: a Prometheus file-SD file, or Slurm host lists");
  add_text(agent, "--mesh.hosts", "LIST", options.mesh_hosts, "The same, given like gpu[001-128]");
  agent.add_flag("--mesh.responder", options.mesh_responder,
                 "Answer their probes, to tell loss on the way out from loss on the way back");
  add_text(agent, "--cpu.ceiling", "CORES", options.cpu_ceiling,
           "Shed detail above this much CPU, such as 0.05 or 5% of a core");
  add_text(agent, "--otlp.endpoint", "URL", options.otlp_endpoint,
           "Also push the metrics to this OTLP/HTTP receiver");
  add_state_option(agent, options);
  add_socket_option(agent, options);
  add_text(agent, "--control.group", "GROUP", options.group,
           "Its members may see the whole node, as root may");
  add_probe_switch(agent, options);
  add_host_options(agent, options, log_level);
  agent.footer("Selected jobs are watched as well as discovered ones.");
}

void define_commands(CLI::App& app, Options& options, std::string& log_level, Command& chosen) {
  const auto add = [&](const char* name, const Command& command, const char* help) -> CLI::App& {
    return *app.add_subcommand(name, help)->callback([&chosen, command] { chosen = command; });
  };

  define_diagnose(add("diagnose", diagnose_command,
                      "Say how much time jobs lose waiting for data, why, and what to do"),
                  options, log_level);
  define_top(add("top", top_command, "Show the jobs and their stalls as they happen"), options,
             log_level);
  define_record(add("record", record_command, "Save what happens, to diagnose it anywhere"),
                options, log_level);

  CLI::App& incidents = add("incidents", incidents_command, "List the stalls that the agent saved");
  add_state_option(incidents, options);
  add_socket_option(incidents, options);
  add_text(incidents, "--config.file", "FILE", options.config_file, "The agent's settings");
  incidents.add_flag("--json", options.json, "Print JSON");

  CLI::App& summary =
      add("summary", summary_command, "Add up all that the agent has seen of a job");
  summary
      .add_option("--job", options.jobs,
                  "Its ID, or as squeue or kubectl names it (default: this job, or else all)")
      ->type_name("ID")
      ->expected(1);
  add_socket_option(summary, options);
  add_text(summary, "--config.file", "FILE", options.config_file, "The agent's settings");
  summary.add_flag("--json", options.json, "Print JSON");

  define_agent(add("agent", agent_command, "Watch all the time, and serve Prometheus metrics"),
               options, log_level);

  add_path_options(add("path", path_command, "Trace every path to a host, and name the bad link"),
                   options);

  CLI::App& explain =
      add("explain", explain_command,
          "Find the bad link in reports from whystall path, mtr, traceroute and others");
  explain.add_option("FILE", options.files, "Reports, or - for standard input")->required();
  add_judging_options(explain, options);

  define_cluster(
      add("cluster", cluster_command, "Find the node, server or switch port that slows jobs"),
      options);

  CLI::App& doctor = add("doctor", doctor_command, "Say which collectors work here, and why not");
  doctor.add_flag("--json", options.json, "Print JSON");
  add_host_options(doctor, options, log_level);

  add("metrics", metrics_command, "List the agent's metrics");

  const auto done = [] { return Outcome::done; };
  add(
      "manual",
      [&app, done](const Options&) { return print_result(man_page(usage_of(app))).map(done); },
      "Print the man page");
  const auto complete = [&app, done](const Options& given) {
    return completion_script(usage_of(app), given.shell).and_then(print_result).map(done);
  };
  add("completion", complete, "Print a shell's completions")
      .add_option("SHELL", options.shell, "The shell")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}));
}

Result<int> run(std::span<char*> arguments) {
  Options options;
  const auto dashes = std::ranges::find(arguments, std::string_view("--"));
  if (dashes != arguments.end()) options.command.assign(dashes + 1, arguments.end());

  CLI::App app("Says why a training job waits for data.", "whystall");
  app.set_version_flag("--version", "whystall " + std::string(kVersion));
  app.require_subcommand(0, 1);
  std::string log_level = "info";
  Command command;
  define_commands(app, options, log_level, command);
  const auto parsed = parse_arguments(app, {arguments.begin(), dashes});
  if (!parsed) return Failure(parsed.error());
  if (*parsed == Parsed::answered) return 0;
  if (!command) {
    std::fputs(app.help().c_str(), stderr);
    return static_cast<int>(ErrorKind::bad_input);
  }
  const bool runs_commands = app.got_subcommand("diagnose") || app.got_subcommand("record");
  if (dashes != arguments.end() && (!runs_commands || options.command.empty())) {
    return fail(ErrorKind::bad_input,
                "-- must be followed by a command, and only in diagnose or record",
                "write it like: whystall diagnose -- python train.py");
  }

  start_logging("whystall", log_level);
  block_signal(SIGXFSZ);
  return command(options).map([](Outcome outcome) { return static_cast<int>(outcome); });
}

}  // namespace
}  // namespace whystall

int main(int count, char** arguments) {
  whystall::run_and_exit("whystall", [&] {
    return whystall::run({arguments, static_cast<std::size_t>(count)});
  });
}
