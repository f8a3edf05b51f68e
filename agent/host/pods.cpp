#include "host/pods.h"

#include <spdlog/spdlog.h>

#include <array>
#include <atomic>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "host/pod_labels.h"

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

// Each controller puts its own name on its pods. A JobSet makes Jobs, and so does an MPIJob, so the
// outermost comes first. A pod's name would not do: that of a Job's pod has the same form as that
// of a Deployment's, or of any pod with a generateName.
constexpr std::array kControllerLabels{"jobset.sigs.k8s.io/jobset-name",
                                       "training.kubeflow.org/job-name",
                                       "batch.kubernetes.io/job-name"};

void take_labels(const PodLabels& labels, Pod& pod) {
  constexpr std::size_t kLongestLabel = 63;
  for (const char* key : kControllerLabels) {
    const std::string name = value_in(labels, key);
    if (name.empty() || name.size() > kLongestLabel) continue;
    pod.controller = name;
    break;
  }
  // Each Job of a JobSet counts from 0, and no label says how many pods the others have.
  const std::string* jobs = find_in(labels, "jobset.sigs.k8s.io/global-replicas");
  if (labels.contains(kControllerLabels[0]) && !(jobs && *jobs == "1")) return;
  pod.index =
      parse_number<std::uint32_t>(value_in(labels, "batch.kubernetes.io/job-completion-index"));
}

void warn_once_of_labels(const Pod& pod, const HostDirectories& directories) {
  static std::atomic_flag has_warned;
  if (has_warned.test_and_set()) return;
  spdlog::warn(
      "the labels of pod {}/{} are not in {} or {}, so the pods of a Job may count as several "
      "jobs; set path.containerd, or the chart's containerRuntime",
      printable(pod.namespace_name), printable(pod.name), printable(directories.containerd),
      directories.cri_o);
}

}  // namespace

Pod find_pod(const CgroupIdentity& cgroup, const HostDirectories& directories) {
  if (cgroup.pod_uid.empty()) return {};
  // pods/<namespace>_<pod>_<uid>
  for (const DirectoryEntry& entry : list_directory(directories.pod_logs + "/pods")) {
    const auto parts = split(entry.name, "_");
    if (parts.size() != 3 || parts[2] != cgroup.pod_uid) continue;
    Pod pod{std::string(parts[0]), std::string(parts[1]),
            container_name(cgroup.container_id, directories)};
    if (const auto labels = read_pod_labels(cgroup, directories)) {
      take_labels(*labels, pod);
    } else if (!pod.container.empty()) {
      warn_once_of_labels(pod, directories);
    }
    return pod;
  }
  return {};
}

}  // namespace whystall
