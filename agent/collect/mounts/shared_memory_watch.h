#pragma once

#include "base/background.h"
#include "collect/jobs/watched_processes.h"

namespace whystall {

// Finds the jobs that have a small /dev/shm, as a container has by default, and how full it is.
class SharedMemoryWatch {
 public:
  void collect(const WatchedProcesses& processes, const HostDirectories& directories, Frame& frame);

 private:
  using Readings = std::map<MountNamespace, SharedMemory>;
  struct Known {
    Nanos valid_until = 0;
    std::optional<std::uint64_t> small_size;
  };

  std::map<MountNamespace, Known> known_;
  // A path leads through the job's own mounts, which may hang. Sizes are still known then.
  std::optional<Detached<Readings>> reading_;
};

}  // namespace whystall
