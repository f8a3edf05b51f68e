#pragma once

#include <map>

#include "collect/jobs/watched_processes.h"
#include "frame/frame.h"
#include "host/directories.h"

namespace whystall {

// Names the filesystems that watched threads wait on, as their own mount namespace does, and other
// NFS and FUSE mounts as the host does.
class MountNamer {
 public:
  explicit MountNamer(HostDirectories directories) : directories_(std::move(directories)) {}

  void collect(const WatchedProcesses& processes, Frame& frame);

 private:
  struct Search {
    Nanos began = 0;
    bool done = false;
  };

  using View = std::pair<DeviceId, MountNamespace>;

  void name_for_threads(const WatchedProcesses& processes, Frame& frame);
  void name_for_host(Frame& frame);
  void add_name(View view, Mount mount, Frame& frame);

  HostDirectories directories_;
  std::map<View, Nanos> valid_until_;
  std::map<View, std::string> points_;
  std::map<DeviceId, Search> host_searches_;
};

}  // namespace whystall
