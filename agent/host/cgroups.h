// Where cgroups are, on v1, hybrid and v2 hosts.
//
// The layout is read once, from our own mounts. Each controller uses its v1 hierarchy if one is
// mounted, and the v2 one otherwise. A cgroup is named by its path from the host's root wherever
// that can be worked out, so that its name is the same from inside a container.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "frame/tasks.h"
#include "host/mounts.h"

namespace whystall {

struct Hierarchy {
  std::string mount_point;
  std::string root;  // the cgroup that is mounted there
  bool v2 = false;
  // /proc gives paths from the root of our cgroup namespace. This is where that lies, if it is not
  // the host's root and the mount reaches above it.
  std::string namespace_root;

  std::string from_host_root(std::string_view cgroup) const;

  // Empty if the cgroup lies outside what is mounted, as it can in a cgroup namespace.
  std::optional<std::string> directory_of(std::string_view cgroup) const;

  // Every cgroup, by the ID that BPF programs see.
  std::map<std::uint64_t, std::string> cgroups_by_id() const;
};

struct CgroupLayout {
  std::optional<Hierarchy> cpu;
  std::optional<Hierarchy> memory;
  std::optional<Hierarchy> io;
  std::optional<Hierarchy> unified;
  std::vector<Hierarchy> all;

  // `own` is /proc/self/cgroup.
  static CgroupLayout from_mounts(const std::vector<MountEntry>& mounts,
                                  const HostDirectories& directories, std::string_view own = {});
  static CgroupLayout detect(const HostDirectories& directories);

  // The processes in a cgroup and below it; empty if there is no such cgroup. `path` is a
  // directory, or a path within any hierarchy. It may come from anyone, and nothing outside the
  // hierarchies is looked at. Past the deadline, the list is incomplete.
  std::optional<std::vector<Pid>> members(std::string_view path,
                                          Nanos deadline = kAllTime.end) const;

  CgroupPaths of_process(Pid pid, const HostDirectories& directories) const;
  // The one path that best tells a person whose process this is.
  std::string most_specific(Pid pid, const HostDirectories& directories) const;

  // For use in a cgroup namespace. Fails where that hides the cgroups of other containers.
  Result<> check_reaches(const CgroupPaths& own, const std::vector<CgroupPaths>& jobs) const;
};

// /proc/PID/cgroup
CgroupPaths parse_process_cgroups(std::string_view text);

}  // namespace whystall
