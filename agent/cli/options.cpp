#include "cli/options.h"

#include "base/files.h"
#include "config/config_file.h"

namespace whystall {
namespace {

Result<> apply_values(const Options& options, Settings& settings) {
  for (const std::string& text : options.pids) {
    const auto pid = for_flag("--pid", parse_pid(text));
    if (!pid) return Failure(pid.error());
    settings.selection.pids.push_back(*pid);
  }
  if (options.threshold) {
    const auto threshold = for_flag("--threshold", parse_threshold(*options.threshold));
    if (!threshold) return Failure(threshold.error());
    settings.threshold = *threshold;
  }
  if (options.listen_address) {
    const auto address =
        for_flag("--web.listen-address", parse_listen_address(*options.listen_address));
    if (!address) return Failure(address.error());
    settings.web.listen = *address;
  }
  if (options.cpu_ceiling) {
    const auto cores = for_flag("--cpu.ceiling", parse_cpu_ceiling(*options.cpu_ceiling));
    if (!cores) return Failure(cores.error());
    settings.cpu_ceiling = *cores;
  }
  if (options.otlp_endpoint) {
    const auto url = for_flag("--otlp.endpoint", Url::parse(*options.otlp_endpoint));
    if (!url) return Failure(url.error());
    settings.otlp.endpoint = *url;
  }
  return {};
}

Result<> apply_tracing(const Options& options, Tracing& tracing) {
  tracing.trace.family = options.family;
  tracing.trace.protocol = options.protocol.value_or(tracing.trace.protocol);
  for (const auto& [option, text] : options.tracing) {
    const std::string_view flag = option->flags.substr(option->flags.find("--"));
    if (auto set = for_flag(flag, option->set(tracing, text)); !set) return set;
  }
  for (const std::string& host : options.targets) {
    if (auto added = for_flag("--probe.target", add_target(tracing, host)); !added) return added;
  }
  if (options.no_probe) tracing.targets.clear();
  return check_tracing(tracing);
}

// Checks only directories that the user gave. If a default one is missing, each collector says what
// that means for it.
Result<> check_directories(const HostDirectories& directories) {
  if (directories.proc != HostDirectories{}.proc &&
      read_or_empty(directories.proc + "/stat").empty()) {
    return fail(ErrorKind::bad_input, "there is no procfs at '" + directories.proc + "'",
                "check --path.procfs");
  }
  if (directories.sys != HostDirectories{}.sys &&
      list_directory(directories.sys + "/dev").empty() &&
      list_directory(directories.sys + "/class").empty()) {
    return fail(ErrorKind::bad_input, "there is no sysfs at '" + directories.sys + "'",
                "check --path.sysfs");
  }
  return {};
}

}  // namespace

Result<Settings> settings_from(const Options& options) {
  Result<Settings> loaded = options.config_file ? load_config(*options.config_file) : Settings{};
  if (!loaded) return loaded;
  Settings& settings = *loaded;

  Selection& selection = settings.selection;
  selection.jobs = options.jobs;
  selection.cgroups.insert(selection.cgroups.end(), options.cgroups.begin(), options.cgroups.end());
  settings.directories.proc = options.procfs.value_or(settings.directories.proc);
  settings.directories.sys = options.sysfs.value_or(settings.directories.sys);
  settings.web.config_file = options.web_config_file.value_or(settings.web.config_file);
  settings.control.socket = options.socket.value_or(settings.control.socket);
  settings.control.group = options.group.value_or(settings.control.group);
  settings.recorder.state_directory =
      options.state_directory.value_or(settings.recorder.state_directory);
  if (settings.recorder.state_directory.empty())
    return fail(ErrorKind::bad_input, "--state-dir: the name is empty", "name a directory");
  std::ranges::copy(options.excluded_rdma, std::back_inserter(settings.rdma.excluded));
  if (options.no_probe) settings.probe = settings.mesh.probes = false;
  if (options.mesh_members_file || options.mesh_hosts) {
    settings.mesh.members_file = options.mesh_members_file.value_or("");
    settings.mesh.hosts = options.mesh_hosts.value_or("");
  }
  settings.mesh.responder |= options.mesh_responder;
  for (const auto& [name, on] : options.collectors) settings.collectors[name] = on;
  return apply_values(options, settings)
      .and_then([&] { return apply_tracing(options, settings.tracing); })
      .and_then([&] { return check_directories(settings.directories); })
      .map([&] { return settings; });
}

}  // namespace whystall
