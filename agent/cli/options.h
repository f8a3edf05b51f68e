// What the command line said, as text. Commands check it, so that every error has our wording.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"

namespace whystall {

struct Options {
  std::vector<std::string> pids;
  std::vector<std::string> jobs;
  std::vector<std::string> cgroups;
  std::vector<std::string> command;  // after --
  std::optional<std::string> duration;
  std::optional<std::string> threshold;
  std::optional<std::string> listen_address;
  std::optional<std::string> config_file;
  std::optional<std::string> procfs;
  std::optional<std::string> sysfs;
  std::map<std::string, bool> collectors;
  bool no_probe = false;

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
