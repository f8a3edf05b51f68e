#include "host/pod_labels.h"

#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "host/bolt_file.h"

namespace whystall {
namespace {

// The kubelet gives a pod's labels to the runtime with its sandbox, the container that holds its
// namespaces. The other containers name their sandbox, and their own labels are their image's.

std::optional<PodLabels> labels_from_containerd(const std::string& container,
                                                const std::string& root) {
  const auto read = [&](const std::string& id, const std::string& bucket) {
    return read_bolt_bucket(root + "/io.containerd.metadata.v1.bolt/meta.db",
                            {"v1", "k8s.io", "containers", id, bucket});
  };
  const auto extensions = read(container, "extensions");
  if (!extensions) return std::nullopt;
  if (extensions->contains("io.cri-containerd.sandbox.metadata")) return read(container, "labels");
  // It is JSON inside a protobuf message. Within a string of that JSON, the quotes are escaped.
  constexpr std::string_view kField = R"("SandboxID":")";
  const std::string metadata = value_in(*extensions, "io.cri-containerd.container.metadata");
  const std::size_t at = metadata.find(kField);
  if (at == std::string::npos) return std::nullopt;
  const std::size_t start = at + kField.size();
  return read(metadata.substr(start, metadata.find('"', start) - start), "labels");
}

std::optional<PodLabels> labels_from_cri_o(const std::string& container, const std::string& root) {
  const auto annotation = [&](const std::string& id, const char* name) {
    const std::string spec = read_or_empty(root + "/" + id + "/userdata/config.json");
    return nlohmann::json::parse(spec).at("annotations").at(name).get<std::string>();
  };
  try {
    const std::string sandbox = annotation(container, "io.kubernetes.cri-o.SandboxID");
    return nlohmann::json::parse(annotation(sandbox, "io.kubernetes.cri-o.Labels"))
        .get<PodLabels>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

// Each line is KEY="VALUE", and no label has a character that would be escaped.
std::optional<PodLabels> labels_from_downward_api(const std::string& uid,
                                                  const std::string& folder) {
  if (read_or_empty(folder + "/uid") != uid) return std::nullopt;
  PodLabels labels;
  const std::string text = read_or_empty(folder + "/labels");
  for (const std::string_view line : lines_of(text)) {
    if (const auto words = split(line, "=\""); words.size() == 2)
      labels.emplace(words[0], words[1]);
  }
  return labels;
}

}  // namespace

std::optional<PodLabels> read_pod_labels(const CgroupIdentity& cgroup,
                                         const HostDirectories& directories) {
  if (cgroup.pod_uid.empty()) return std::nullopt;
  if (auto labels = labels_from_downward_api(cgroup.pod_uid, directories.own_pod)) return labels;
  if (cgroup.container_id.empty()) return std::nullopt;
  if (auto labels = labels_from_containerd(cgroup.container_id, directories.containerd))
    return labels;
  return labels_from_cri_o(cgroup.container_id, directories.cri_o);
}

}  // namespace whystall
