// What the command line said, as text. Commands check it, so that every error has our wording.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"

namespace whystall {

struct ClusterOptions {
  std::string url;
  std::string since = "15m";
  std::string timeout = "30s";
  std::string job;
  std::vector<std::string> labels;
  bool adaptive_routing = false;
  std::optional<std::string> token_file;
  std::optional<std::string> user;
  std::optional<std::string> password_file;
  std::optional<std::string> tenant;
  std::string tenant_header = "X-Scope-OrgID";
  TlsFiles tls;
};

struct Options {
  std::vector<std::string> pids;
  std::vector<std::string> jobs;
  std::vector<std::string> cgroups;
  std::vector<std::string> command;  // after --
  std::optional<std::string> duration;
  std::optional<std::string> threshold;
  std::optional<std::string> listen_address;
  std::optional<std::string> config_file;
  std::optional<std::string> web_config_file;
  std::optional<std::string> procfs;
  std::optional<std::string> sysfs;
  std::map<std::string, bool> collectors;
  std::vector<std::string> excluded_rdma;
  bool no_probe = false;

  std::optional<std::string> from;
  std::optional<std::string> start;
  std::optional<std::string> last;
  std::optional<std::string> interval;
  std::optional<std::string> record;
  std::optional<std::string> html;
  std::optional<std::string> perfetto;
  std::optional<std::string> folded;
  std::optional<std::string> state_directory;
  std::optional<std::string> socket;
  std::optional<std::string> group;
  bool no_agent = false;

  std::optional<std::string> cpu_ceiling;
  std::optional<std::string> otlp_endpoint;
  std::optional<std::string> mesh_members_file;
  std::optional<std::string> mesh_hosts;
  bool mesh_responder = false;

  std::string shell;
  std::string host;
  std::vector<std::string> files;
  std::vector<std::string> targets;
  std::vector<std::pair<const TracingOption*, std::string>> tracing;
  std::optional<std::string> baseline;
  std::optional<std::string> netns;
  std::optional<Protocol> protocol;
  int family = 0;
  bool numeric = false;
  bool report = false;

  ClusterOptions cluster;

  bool json = false;
  bool check = false;
  bool check_config = false;
};

// The config file, if there is one, with the flags on top.
Result<Settings> settings_from(const Options& options);

// Names the flag in an error about its value.
template <typename T>
Result<T> for_flag(std::string_view flag, Result<T> parsed) {
  if (!parsed) parsed.error().what.insert(0, std::string(flag) + ": ");
  return parsed;
}

}  // namespace whystall
