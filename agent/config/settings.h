// Everything that flags and the config file can set.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "config/otlp.h"
#include "config/tracing.h"
#include "config/web.h"
#include "frame/selection.h"
#include "frame/stacks.h"
#include "host/directories.h"
#include "stall/model/reason.h"

namespace whystall {

// Both are lists of patterns, in which * stands for any text.
struct RdmaSettings {
  std::vector<std::string> excluded;
  std::vector<std::string> ethtool_counters;
};

// A config's addition to the table of phases. The fields are those of PhaseRule.
struct PhaseSetting {
  Phase phase = Phase::none;
  std::string file;
  std::string functions;
};

inline constexpr std::string_view kUsualSocket = "/run/whystall/agent.sock";
inline constexpr std::string_view kUsualStateDirectory = "/var/lib/whystall";

struct ControlSettings {
  std::string socket{kUsualSocket};
  std::string group;   // whose members may use the agent, beside root
  bool owners = true;  // whether anyone else may ask about their own jobs
};

struct RecorderSettings {
  std::string state_directory{kUsualStateDirectory};
  std::uint64_t memory = 4 << 20;
  Nanos history = 3600 * kSecond;
  std::uint64_t disk = 256 << 20;
  Nanos before = 30 * kSecond;
  Nanos after = 10 * kSecond;
  Nanos repeat_after = 600 * kSecond;
  std::size_t incidents_per_hour = 20;
};

struct MemberList {
  std::vector<std::string> ring;
  std::string version;  // changes when its file does
};

struct MeshSettings {
  std::string members_file;  // the key mesh.peers_file
  std::string hosts;         // a Slurm host list, instead of the file
  std::string self;
  bool probes = true;
  bool responder = false;
  std::size_t port = 10472;    // the flows' source ports follow it
  std::size_t neighbours = 4;  // the key mesh.peers
  std::size_t flows = 8;
  std::size_t rate = 50;  // probes a second, over all neighbours
  Nanos retrace = 60 * kSecond;
  std::shared_ptr<const MemberList> checked_list;  // if it was read along with the settings

  bool is_on() const { return !members_file.empty() || !hosts.empty(); }
};

struct Settings {
  HostDirectories directories;
  // A collector that is not named runs where it can. One that is turned on must start.
  std::map<std::string, bool, std::less<>> collectors;
  Selection selection;
  std::string job_key_variable;
  double threshold = kDefaultThreshold;
  bool probe = true;
  Tracing tracing;
  RdmaSettings rdma;
  bool time_cuda_calls = true;
  std::string mmpmon;  // the path of GPFS's monitor
  std::vector<PhaseSetting> phases;

  WebSettings web;
  OtlpSettings otlp;
  MeshSettings mesh;
  ControlSettings control;
  RecorderSettings recorder;
  Nanos verdict_window = 10 * kSecond;
  Nanos keep_finished = 300 * kSecond;
  std::optional<double> cpu_ceiling;  // in cores; by default it grows with the node

  Written written;  // the config file's values, as text
};

Result<Pid> parse_pid(std::string_view text);
// In cores, or as a percentage of one.
Result<std::optional<double>> parse_cpu_ceiling(std::string_view text);

}  // namespace whystall
