// A pod's labels, from the copies that are on its node. This needs no API server and no socket.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "frame/identity.h"
#include "host/directories.h"

namespace whystall {

using PodLabels = std::map<std::string, std::string>;

// Empty if neither containerd, CRI-O nor the downward API has them where we can read them.
std::optional<PodLabels> read_pod_labels(const CgroupIdentity& cgroup,
                                         const HostDirectories& directories);

}  // namespace whystall
