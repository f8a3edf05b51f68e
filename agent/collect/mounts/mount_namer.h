#pragma once

#include <map>

#include "frame/frame.h"
#include "host/directories.h"

namespace whystall {

// Names the filesystems that watched threads wait on, as their own mount namespace does, and other
// NFS and FUSE mounts as the host does.
class MountNamer {
 public:
  explicit MountNamer(HostDirectories directories) : directories_(std::move(directories)) {}

  void collect(Frame& frame);

 private:
  struct Search {
    Nanos began = 0;
    bool done = false;
  };

  void name_for_threads(Frame& frame);
  void name_for_host(Frame& frame);

  HostDirectories directories_;
  std::map<DeviceId, Nanos> valid_until_;
  std::map<DeviceId, Search> host_searches_;
};

}  // namespace whystall
