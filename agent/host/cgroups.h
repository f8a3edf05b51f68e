// Where cgroups are, on v1, hybrid and v2 hosts.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/mounts.h"
#include "model/tasks.h"

namespace whystall {

struct Hierarchy {
  std::string mount_point;
  std::string root;  // the cgroup that is mounted there
  bool v2 = false;

  // Empty if the cgroup lies outside what is mounted, as it can in a cgroup namespace.
  std::optional<std::string> directory_of(std::string_view cgroup) const;

  // Every cgroup, by the ID that BPF programs see.
  std::map<std::uint64_t, std::string> cgroups_by_id() const;
};

struct CgroupLayout {
  std::optional<Hierarchy> cpu;
  std::optional<Hierarchy> memory;
  std::optional<Hierarchy> io;
  std::vector<Hierarchy> all;

  static CgroupLayout from_mounts(const std::vector<MountEntry>& mounts, const HostPaths& paths);
  static CgroupLayout detect(const HostPaths& paths);

  // The processes in a cgroup and below it; empty if there is no such cgroup. `path` is a
  // directory, or a path within any hierarchy.
  std::optional<std::vector<Pid>> members(std::string_view path) const;
};

// /proc/PID/cgroup
CgroupPaths parse_process_cgroups(std::string_view text);
CgroupPaths read_process_cgroups(Pid pid, const HostPaths& paths);

// The one path that best tells a person whose process this is.
std::string most_specific_cgroup(Pid pid, const HostPaths& paths);

}  // namespace whystall
