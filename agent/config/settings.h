// Everything that flags and the config file can set.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/tracing.h"
#include "host/paths.h"

namespace whystall {

struct Selection {
  std::vector<Pid> pids;
  std::vector<std::string> jobs;
  std::vector<std::string> cgroups;

  bool empty() const { return pids.empty() && jobs.empty() && cgroups.empty(); }
};

struct ListenAddress {
  std::string host;  // empty is every address
  std::uint16_t port = 10470;
};

struct Settings {
  HostPaths paths;
  // A collector that is not named runs where it can. One that is turned on must start.
  std::map<std::string, bool, std::less<>> collectors;
  Selection selection;
  std::string job_key_variable;
  double threshold = 0.1;
  bool probe = true;
  Tracing tracing;

  ListenAddress listen;
  Nanos verdict_window = 10 * kSecond;
  Nanos keep_finished = 300 * kSecond;
};

// ":10470", "127.0.0.1:10470" or "[::1]:10470".
Result<ListenAddress> parse_listen_address(std::string_view text);
Result<double> parse_threshold(std::string_view text);
Result<Pid> parse_pid(std::string_view text);

}  // namespace whystall
