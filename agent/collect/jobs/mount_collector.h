#pragma once

#include <map>

#include "host/paths.h"
#include "model/frame.h"

namespace whystall {

// Names the filesystems that watched threads wait on, as their own mount namespace does.
class MountCollector {
 public:
  explicit MountCollector(HostPaths paths) : paths_(std::move(paths)) {}

  void collect(Frame& frame);

 private:
  HostPaths paths_;
  std::map<DeviceId, Nanos> valid_until_;
};

}  // namespace whystall
