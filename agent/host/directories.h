#pragma once

#include <string>
#include <string_view>

#include "frame/ids.h"

namespace whystall {

// Where the host's files are. A container mounts them elsewhere, and tests make their own.
struct HostDirectories {
  std::string proc = "/proc";
  std::string sys = "/sys";
  std::string pod_logs = "/var/log";
  std::string containerd = "/var/lib/containerd";
  std::string cri_o = "/run/containers/storage/overlay-containers";
  std::string own_pod = "/etc/whystall-pod";  // a sidecar's volume of the downward API

  std::string of_process(Pid pid, std::string_view file) const {
    return proc + "/" + std::to_string(pid) + "/" + std::string(file);
  }
};

}  // namespace whystall
