#pragma once

#include <map>
#include <optional>
#include <string>

#include "frame/node.h"
#include "host/directories.h"

namespace whystall {

// Given the sysfs directory of a disk or a partition, the disk.
std::optional<DeviceId> whole_disk(const std::string& directory);

// "nvme0n1" for "nvme0c2n1", which is one path to it; empty for any other disk.
std::string nvme_namespace_of(std::string_view name);

struct Transfers {
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
};
using Completed = std::array<Transfers, kBlockOpNames.size()>;

// Names, busy time and requests in flight, which a hook at completion cannot see.
class DiskReader {
 public:
  explicit DiskReader(HostDirectories directories) : directories_(std::move(directories)) {}

  // Every whole disk, under the name that people mount it by.
  std::map<DeviceId, DiskCounters> read(Nanos now);
  // The kernel's own totals, as of that reading.
  const std::map<DeviceId, Completed>& completed() const { return completed_; }

 private:
  struct Shape {
    bool is_whole = false;
    std::string name;
    std::vector<DeviceId> members;
  };
  const Shape& shape_of(DeviceId id, std::string_view name);

  HostDirectories directories_;
  std::map<std::pair<DeviceId, std::string>, Shape> shapes_;
  Nanos shapes_read_at_ = 0;
  std::map<DeviceId, Completed> completed_;
};

}  // namespace whystall
