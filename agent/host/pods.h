#pragma once

#include "frame/identity.h"
#include "host/directories.h"

namespace whystall {

// Names a pod from the kubelet's log directories, and its controller from its labels, which needs
// no API server and no credentials. What is not found stays empty.
Pod find_pod(const CgroupIdentity& cgroup, const HostDirectories& directories);

}  // namespace whystall
