// Mounts, from mountinfo alone: touching a path on a dead mount would hang us.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frame/frame.h"
#include "host/directories.h"

namespace whystall {

struct MountEntry {
  DeviceId filesystem = 0;
  std::string root;  // the directory of the filesystem that is mounted here
  std::string point;
  std::string type;
  std::string source;
  std::string options;  // of the filesystem
};

// Skips lines that it cannot read.
std::vector<MountEntry> parse_mountinfo(std::string_view text);

// Of several mounts of one filesystem, takes the one that shows most of it.
std::optional<Mount> find_mount(const std::vector<MountEntry>& entries, DeviceId filesystem,
                                const HostDirectories& directories);

// Stands for the mount where a job reads a block device itself.
std::optional<Mount> find_raw_device(DeviceId device, const HostDirectories& directories);

}  // namespace whystall
