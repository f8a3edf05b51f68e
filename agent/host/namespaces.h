// Namespaces, which the kernel knows by inode.
#pragma once

#include "base/descriptor.h"
#include "base/result.h"
#include "host/directories.h"

namespace whystall {

// The inode of the PID namespace that we are in; 0 for the host's.
std::uint32_t private_pid_namespace();
bool has_private_cgroup_namespace();

// Moves the calling thread to a network namespace.
Result<> enter_namespace(const Descriptor& netns);

class NetworkNamespaces {
 public:
  explicit NetworkNamespaces(HostDirectories directories);

  // The host's own gets a number that stays the same from boot to boot.
  Netns from_inode(std::uint32_t inode) const { return inode == host_inode_ ? kHostNetns : inode; }

  // Through any process that is in it, or its name under /run/netns.
  Result<Descriptor> open(Netns netns) const;

 private:
  HostDirectories directories_;
  std::uint64_t host_inode_;
};

}  // namespace whystall
