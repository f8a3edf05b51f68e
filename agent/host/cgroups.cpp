#include "host/cgroups.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace whystall {
namespace {

bool lists(std::string_view list, std::string_view name) {
  const auto names = split(list, ",");
  return std::find(names.begin(), names.end(), name) != names.end();
}

// Calls visit(directory, inode) for `top` and every directory below it.
template <typename Visit>
bool walk(const std::string& top, Visit visit) {
  struct stat status {};
  if (::stat(top.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return false;
  std::vector<std::pair<std::string, std::uint64_t>> pending{{top, status.st_ino}};
  while (!pending.empty()) {
    const auto [directory, inode] = std::move(pending.back());
    pending.pop_back();
    visit(directory, inode);
    for (const DirectoryEntry& entry : list_directory(directory)) {
      if (entry.is_directory) pending.emplace_back(directory + "/" + entry.name, entry.inode);
    }
  }
  return true;
}

}  // namespace

std::optional<std::string> Hierarchy::directory_of(std::string_view cgroup) const {
  if (!is_within(cgroup, root)) return std::nullopt;
  std::string directory = mount_point;
  for (const std::string_view name : split(cgroup.substr(root.size()), "/")) {
    if (name == "..") return std::nullopt;
    directory += "/" + std::string(name);
  }
  return directory;
}

std::map<std::uint64_t, std::string> Hierarchy::cgroups_by_id() const {
  std::map<std::uint64_t, std::string> cgroups;
  walk(mount_point, [&](const std::string& directory, std::uint64_t inode) {
    const std::string below = directory.substr(mount_point.size());
    cgroups[inode] = root == "/" && !below.empty() ? below : root + below;
  });
  return cgroups;
}

CgroupLayout CgroupLayout::from_mounts(const std::vector<MountEntry>& mounts,
                                       const HostPaths& paths) {
  CgroupLayout layout;
  std::optional<Hierarchy> unified;
  for (const MountEntry& mount : mounts) {
    if (mount.type != "cgroup" && mount.type != "cgroup2") continue;
    const Hierarchy hierarchy{mount.point, mount.root, mount.type == "cgroup2"};
    layout.all.push_back(hierarchy);
    // A container has its own view at /sys beside the host's at --path.sysfs.
    const auto offer = [&](std::optional<Hierarchy>& slot) {
      if (!slot || is_within(mount.point, paths.sys)) slot = hierarchy;
    };
    if (hierarchy.v2) offer(unified);
    if (lists(mount.options, "cpu")) offer(layout.cpu);
    if (lists(mount.options, "memory")) offer(layout.memory);
    if (lists(mount.options, "blkio")) offer(layout.io);
  }
  for (auto* slot : {&layout.cpu, &layout.memory, &layout.io}) {
    if (!*slot) *slot = unified;
  }
  return layout;
}

CgroupLayout CgroupLayout::detect(const HostPaths& paths) {
  return from_mounts(parse_mountinfo(read_or_empty(paths.proc + "/self/mountinfo")), paths);
}

std::optional<std::vector<Pid>> CgroupLayout::members(std::string_view path) const {
  const std::string absolute = (path.starts_with('/') ? "" : "/") + std::string(path);
  std::vector<Pid> pids;
  bool found = false;
  for (const Hierarchy& hierarchy : all) {
    const auto top =
        is_within(absolute, hierarchy.mount_point) ? absolute : hierarchy.directory_of(absolute);
    if (!top) continue;
    found |= walk(*top, [&](const std::string& directory, std::uint64_t) {
      const std::string text = read_or_empty(directory + "/cgroup.procs");
      for (const std::string_view word : split(text)) {
        if (const auto pid = parse_number<Pid>(word)) pids.push_back(*pid);
      }
    });
  }
  return found ? std::optional(pids) : std::nullopt;
}

CgroupPaths parse_process_cgroups(std::string_view text) {
  CgroupPaths paths;
  for (const std::string_view line : split(text, "\n")) {
    // ID:controllers:path, and the path may hold colons.
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view controllers = line.substr(first + 1, second - first - 1);
    const std::string_view path = line.substr(second + 1);
    if (controllers.empty()) paths.unified = path;
    if (lists(controllers, "cpu")) paths.cpu = path;
    if (lists(controllers, "memory")) paths.memory = path;
    if (lists(controllers, "blkio")) paths.io = path;
  }
  for (std::string* path : {&paths.cpu, &paths.memory, &paths.io}) {
    if (path->empty()) *path = paths.unified;
  }
  return paths;
}

CgroupPaths read_process_cgroups(Pid pid, const HostPaths& paths) {
  return parse_process_cgroups(read_or_empty(paths.of_process(pid, "cgroup")));
}

std::string most_specific_cgroup(Pid pid, const HostPaths& paths) {
  const CgroupPaths all = read_process_cgroups(pid, paths);
  for (const std::string& path : {all.io, all.cpu, all.unified}) {
    if (path.size() > 1) return path;
  }
  return all.memory;
}

}  // namespace whystall
