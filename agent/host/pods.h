#pragma once

#include "frame/identity.h"
#include "host/directories.h"

namespace whystall {

// Names a pod from the kubelet's log directories, which needs no API server and no credentials.
// Names that are not found stay empty.
Pod find_pod(const CgroupIdentity& cgroup, const HostDirectories& directories);

}  // namespace whystall
