#include "host/pods.h"

#include "base/files.h"
#include "base/text.h"

namespace whystall {
namespace {

// The files are containers/<pod>_<namespace>_<container>-<id>.log. The kubelet cuts a long name to
// 255 bytes, which shortens the ID.
std::string container_name(const std::string& container_id, const HostDirectories& directories) {
  constexpr std::size_t kShortestId = 8;  // a shorter one could match another container
  for (const DirectoryEntry& entry : list_directory(directories.pod_logs + "/containers")) {
    const auto parts = split(entry.name, "_");
    if (parts.size() != 3 || !parts[2].ends_with(".log")) continue;
    const std::string_view stem = parts[2].substr(0, parts[2].size() - 4);
    const std::size_t dash = stem.rfind('-');
    const std::string_view id = stem.substr(dash + 1);
    if (id.size() >= kShortestId && container_id.starts_with(id)) {
      return std::string(stem.substr(0, dash));
    }
  }
  return {};
}

}  // namespace

Pod find_pod(const CgroupIdentity& cgroup, const HostDirectories& directories) {
  if (cgroup.pod_uid.empty()) return {};
  // pods/<namespace>_<pod>_<uid>
  for (const DirectoryEntry& entry : list_directory(directories.pod_logs + "/pods")) {
    const auto parts = split(entry.name, "_");
    if (parts.size() == 3 && parts[2] == cgroup.pod_uid) {
      return {std::string(parts[0]), std::string(parts[1]),
              container_name(cgroup.container_id, directories)};
    }
  }
  return {};
}

}  // namespace whystall
