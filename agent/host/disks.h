#pragma once

#include <map>
#include <optional>
#include <string>

#include "host/paths.h"
#include "model/node.h"

namespace whystall {

// Given the sysfs directory of a disk or a partition, the disk.
std::optional<DeviceId> whole_disk(const std::string& directory);

// Names, busy time and requests in flight, which a hook at completion cannot see.
class DiskReader {
 public:
  explicit DiskReader(HostPaths paths) : paths_(std::move(paths)) {}

  // Every whole disk.
  std::map<DeviceId, DiskCounters> read();

 private:
  bool is_whole_disk(DeviceId id, std::string_view name);

  HostPaths paths_;
  std::map<std::pair<DeviceId, std::string>, bool> whole_;
};

}  // namespace whystall
