#include "config/config_file.h"

#include "base/text.h"
#include "config/keys.h"
#include "config/phases.h"
#include "frame/collector.h"

namespace whystall {
namespace {

Key collector_switch(Settings& settings, std::string_view name) {
  return {[&settings, name](const std::string& text) {
    return parse_switch(text).map([&](bool on) { settings.collectors[std::string(name)] = on; });
  }};
}

// whystall runs it with its own privileges, so the working directory must have no say.
Result<std::string> parse_program_path(const std::string& text) {
  if (text.starts_with('/')) return text;
  return fail(ErrorKind::bad_input, "'" + text + "' is not a whole path", "begin it with /");
}

Keys keys_of(Settings& settings) {
  constexpr std::uint64_t kGiB = 1 << 30;
  RecorderSettings& recorder = settings.recorder;
  MeshSettings& mesh = settings.mesh;
  Keys keys{
      {"control.socket", text_into(settings.control.socket)},
      {"control.group", text_into(settings.control.group)},
      {"control.owners", parsed_into(settings.control.owners, parse_switch)},
      {"recorder.state_dir", text_into(recorder.state_directory)},
      {"recorder.memory", bytes_into(recorder.memory, 256 << 10, kGiB)},
      {"recorder.history", duration_into(recorder.history, 60 * kSecond, 86400 * kSecond)},
      {"recorder.disk", bytes_into(recorder.disk, 16 << 10, 1024 * kGiB)},
      {"recorder.before", duration_into(recorder.before, 0, 600 * kSecond)},
      {"recorder.after", duration_into(recorder.after, 0, 600 * kSecond)},
      {"recorder.repeat_after", duration_into(recorder.repeat_after, 0, 86400 * kSecond)},
      {"recorder.incidents_per_hour", count_into(recorder.incidents_per_hour, 0, 3600)},
      {"path.procfs", text_into(settings.directories.proc)},
      {"path.sysfs", text_into(settings.directories.sys)},
      {"path.pod_logs", text_into(settings.directories.pod_logs)},
      {"path.containerd", text_into(settings.directories.containerd)},
      {"jobs.cgroups", list_into(settings.selection.cgroups)},
      {"jobs.kubernetes_key", text_into(settings.job_key_variable)},
      {"jobs.keep_finished", duration_into(settings.keep_finished, kSecond, 86400 * kSecond)},
      {"cpu.ceiling", parsed_into(settings.cpu_ceiling, parse_cpu_ceiling)},
      {"cuda.time_calls", parsed_into(settings.time_cuda_calls, parse_switch)},
      {"gpfs.mmpmon", parsed_into(settings.mmpmon, parse_program_path)},
      {"rdma.exclude", list_into(settings.rdma.excluded)},
      {"rdma.ethtool_counters", list_into(settings.rdma.ethtool_counters)},
      {"verdict.probe", parsed_into(settings.probe, parse_switch)},
      {"verdict.threshold", parsed_into(settings.threshold, parse_threshold)},
      {"verdict.window", duration_into(settings.verdict_window, kSecond, 300 * kSecond)},
      {"mesh.peers_file", text_into(mesh.members_file)},
      {"mesh.hosts", text_into(mesh.hosts)},
      {"mesh.self", text_into(mesh.self)},
      {"mesh.responder", parsed_into(mesh.responder, parse_switch)},
      {"mesh.port", count_into(mesh.port, 1, 65000)},
      {"mesh.peers", count_into(mesh.neighbours, 2, 16)},
      {"mesh.flows", count_into(mesh.flows, 1, 32)},
      {"mesh.rate", count_into(mesh.rate, 10, 1000)},
      {"mesh.retrace", duration_into(mesh.retrace, 5 * kSecond, 3600 * kSecond)},
      {"otlp.fast_interval",
       duration_into(settings.otlp.fast_interval, 100 * kMillisecond, 60 * kSecond)},
  };
  keys.merge(web_keys(settings.web));
  keys.merge(otlp_keys(settings.otlp));
  keys.merge(phase_keys(settings.phases));
  Tracing& tracing = settings.tracing;
  keys["probes.targets"] = {[&](const std::string& host) { return add_target(tracing, host); },
                            true};
  for (const auto options : {probe_options(), rule_options()}) {
    for (const TracingOption& option : options) {
      if (option.key.empty()) continue;
      keys["probes." + std::string(option.key)] = {
          [&](const std::string& text) { return option.set(tracing, text); }};
    }
  }
  for (const CollectorInfo& collector : kCollectors) {
    keys["collectors." + std::string(collector.name)] = collector_switch(settings, collector.name);
  }
  return keys;
}

}  // namespace

Result<Settings> parse_config(std::string_view text, const std::string& name) {
  Settings settings;
  return read_keys(text, name, noting_into(settings.written, keys_of(settings))).map([&] {
    return settings;
  });
}

bool takes_restart(const std::string& key) {
  return matches_any(key, {"collectors.*", "cuda.*", "gpfs.*", "rdma.*", "path.*", "phases.*",
                           "web.listen_address", "control.socket", "jobs.kubernetes_key",
                           "recorder.memory", "recorder.history"});
}

Result<Settings> load_config(const std::string& path) {
  return read_config_file(path).and_then(
      [&](const std::string& text) { return parse_config(text, path); });
}

}  // namespace whystall
