#include "host/cgroups.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"

namespace whystall {
namespace {

bool lists(std::string_view list, std::string_view name) {
  const auto names = split(list, ",");
  return std::find(names.begin(), names.end(), name) != names.end();
}

// The files of one mounted hierarchy. No link is followed, and no other filesystem that is mounted
// within it is entered. openat2() could do the same, but systemd's RestrictSUIDSGID forbids it.
// Checking a path before using it is safe here, since only root can add a link or a mount.
class MountedTree {
 public:
  explicit MountedTree(std::string mount_point) : top_(std::move(mount_point)) {
    is_mounted_ = look_at(top_, top_facts_) && S_ISDIR(top_facts_.stx_mode);
  }

  // The directory that these names lead to from the top.
  std::optional<std::string> find(std::string_view names) const {
    if (!is_mounted_ || names.find('\0') != std::string_view::npos) return std::nullopt;
    std::string directory = top_;
    for (const std::string_view name : split(names, "/")) {
      if (name == "..") {
        if (directory == top_) return std::nullopt;
        directory.erase(directory.rfind('/'));
      } else if (name != "." && !inode_of(directory.append("/").append(name), S_IFDIR)) {
        return std::nullopt;
      }
    }
    return directory;
  }

  // Calls visit(directory, inode) for the directory that the names lead to, and for every one below
  // it. Returns whether there is such a directory.
  template <typename Visit>
  bool walk(std::string_view names, Visit visit, Nanos deadline = kAllTime.end) const {
    const auto start = find(names);
    if (!start) return false;
    for (std::vector pending{*start}; !pending.empty() && monotonic_now() < deadline;) {
      const std::string directory = std::move(pending.back());
      pending.pop_back();
      const auto inode = inode_of(directory, S_IFDIR);
      if (!inode) continue;
      visit(directory, *inode);
      for (const DirectoryEntry& entry : list_directory(directory)) {
        if (entry.is_directory) pending.push_back(directory + "/" + entry.name);
      }
    }
    return true;
  }

  std::vector<Pid> processes_in(const std::string& directory) const {
    std::vector<Pid> pids;
    const std::string file = directory + "/cgroup.procs";
    const std::string text = inode_of(file, S_IFREG) ? read_or_empty(file) : "";
    for (const std::string_view word : split(text)) {
      if (const auto pid = parse_number<Pid>(word)) pids.push_back(*pid);
    }
    return pids;
  }

 private:
  // This asks nothing of the server behind a mount, which may be dead.
  static bool look_at(const std::string& path, struct statx& facts) {
    constexpr int kPassively = AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC;
    return ::statx(AT_FDCWD, path.c_str(), kPassively, STATX_TYPE | STATX_INO, &facts) == 0;
  }

  // Empty unless the path is of that type, and belongs to the hierarchy.
  std::optional<std::uint64_t> inode_of(const std::string& path, unsigned type) const {
    struct statx facts {};
    if (!look_at(path, facts) || (facts.stx_mode & S_IFMT) != type) return std::nullopt;
    const bool is_foreign = (facts.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 &&
                            (facts.stx_dev_major != top_facts_.stx_dev_major ||
                             facts.stx_dev_minor != top_facts_.stx_dev_minor);
    return is_foreign ? std::nullopt : std::optional<std::uint64_t>(facts.stx_ino);
  }

  std::string top_;
  struct statx top_facts_ {};
  bool is_mounted_ = false;
};

struct Membership {
  std::string_view controllers;  // none on v2
  std::string_view path;
};

// Each line is ID:controllers:path, and the path may hold colons.
std::vector<Membership> parse_memberships(std::string_view text) {
  std::vector<Membership> memberships;
  for (const std::string_view line : split(text, "\n")) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    memberships.push_back({line.substr(first + 1, second - first - 1), line.substr(second + 1)});
  }
  return memberships;
}

// A mount from outside our cgroup namespace shows its root as "/../..", which says only how deep
// the namespace's root lies. Of the directories at that depth, it is the one under which we are
// listed.
std::string find_namespace_root(const MountEntry& mount, std::string_view own) {
  const auto steps = split(mount.root, "/");
  if (steps.empty() || steps.back() != "..") return {};
  const auto memberships = parse_memberships(own);
  const auto ours = std::ranges::find_if(memberships, [&](const Membership& one) {
    if (one.controllers.empty()) return mount.type == "cgroup2";
    return lists(mount.options, one.controllers.substr(0, one.controllers.find(',')));
  });
  if (ours == memberships.end()) return {};

  std::string found;
  const MountedTree tree(mount.point);
  tree.walk("", [&](const std::string& directory, std::uint64_t) {
    const std::string path = directory.substr(mount.point.size());
    if (!found.empty() || split(path, "/").size() != steps.size()) return;
    if (std::ranges::count(tree.processes_in(directory + std::string(ours->path)),
                           static_cast<Pid>(::getpid())) > 0)
      found = path;
  });
  return found;
}

}  // namespace

std::string Hierarchy::from_host_root(std::string_view cgroup) const {
  if (namespace_root.empty() || cgroup.empty()) return std::string(cgroup);
  std::string path = std::filesystem::path(namespace_root + std::string(cgroup)).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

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
  MountedTree(mount_point).walk("", [&](const std::string& directory, std::uint64_t inode) {
    const std::string below = directory.substr(mount_point.size());
    cgroups[inode] = root == "/" && !below.empty() ? below : root + below;
  });
  return cgroups;
}

CgroupLayout CgroupLayout::from_mounts(const std::vector<MountEntry>& mounts,
                                       const HostDirectories& directories, std::string_view own) {
  CgroupLayout layout;
  for (const MountEntry& mount : mounts) {
    if (mount.type != "cgroup" && mount.type != "cgroup2") continue;
    Hierarchy hierarchy{mount.point, mount.root, mount.type == "cgroup2",
                        find_namespace_root(mount, own)};
    hierarchy.root = hierarchy.from_host_root(mount.root);
    // A later mount hides an earlier one.
    std::erase_if(layout.all, [&](const Hierarchy& one) { return one.mount_point == mount.point; });
    layout.all.push_back(hierarchy);
    // A container has its own view at /sys beside the host's at --path.sysfs.
    const auto offer = [&](std::optional<Hierarchy>& slot) {
      if (!slot || is_within(mount.point, directories.sys)) slot = hierarchy;
    };
    if (hierarchy.v2) offer(layout.unified);
    if (lists(mount.options, "cpu")) offer(layout.cpu);
    if (lists(mount.options, "memory")) offer(layout.memory);
    if (lists(mount.options, "blkio")) offer(layout.io);
  }
  for (auto* slot : {&layout.cpu, &layout.memory, &layout.io}) {
    if (!*slot) *slot = layout.unified;
  }
  return layout;
}

CgroupLayout CgroupLayout::detect(const HostDirectories& directories) {
  return from_mounts(parse_mountinfo(read_or_empty(directories.proc + "/self/mountinfo")),
                     directories, read_or_empty(directories.proc + "/self/cgroup"));
}

std::optional<std::vector<Pid>> CgroupLayout::members(std::string_view path, Nanos deadline) const {
  const std::string absolute = (path.starts_with('/') ? "" : "/") + std::string(path);
  std::vector<Pid> pids;
  bool found = false;
  for (const Hierarchy& hierarchy : all) {
    const std::string& top =
        is_within(absolute, hierarchy.mount_point) ? hierarchy.mount_point : hierarchy.root;
    if (!is_within(absolute, top)) continue;
    const MountedTree tree(hierarchy.mount_point);
    const auto add_processes = [&](const std::string& directory, std::uint64_t) {
      // One outside our PID namespace is listed as 0.
      std::ranges::remove_copy(tree.processes_in(directory), std::back_inserter(pids), Pid{0});
    };
    found |= tree.walk(std::string_view(absolute).substr(top.size()), add_processes, deadline);
  }
  return found ? std::optional(pids) : std::nullopt;
}

CgroupPaths parse_process_cgroups(std::string_view text) {
  CgroupPaths paths;
  for (const auto& [controllers, path] : parse_memberships(text)) {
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

CgroupPaths CgroupLayout::of_process(Pid pid, const HostDirectories& directories) const {
  const CgroupPaths seen =
      parse_process_cgroups(read_or_empty(directories.of_process(pid, "cgroup")));
  const auto in = [](const std::optional<Hierarchy>& hierarchy, const std::string& path) {
    return hierarchy ? hierarchy->from_host_root(path) : path;
  };
  return {in(cpu, seen.cpu), in(memory, seen.memory), in(io, seen.io), in(unified, seen.unified)};
}

Result<> CgroupLayout::check_reaches(const CgroupPaths& own,
                                     const std::vector<CgroupPaths>& jobs) const {
  if (!cpu) return {};
  // A node may itself be a container, as under kind. Its cgroups are then all below the mount's
  // top, and so is ours. An ordinary container has only its own cgroup mounted.
  const auto is_hidden = [&](const CgroupPaths& job) {
    return !job.cpu.empty() && !cpu->directory_of(job.cpu);
  };
  if (own.cpu != cpu->root && !is_hidden(own) && std::ranges::none_of(jobs, is_hidden)) return {};
  return fail(ErrorKind::unsupported,
              "a cgroup namespace hides the limits and the names of jobs outside this container",
              "mount the host's /sys/fs/cgroup over this one; read-only is enough");
}

std::string CgroupLayout::most_specific(Pid pid, const HostDirectories& directories) const {
  const CgroupPaths candidates = of_process(pid, directories);
  for (const std::string& path : {candidates.io, candidates.cpu, candidates.unified}) {
    if (path.size() > 1) return path;
  }
  return candidates.memory;
}

}  // namespace whystall
