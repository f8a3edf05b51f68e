#include "host/namespaces.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/files.h"
#include "base/text.h"

namespace whystall {
namespace {

constexpr std::string_view kNamed = "/run/netns/";

// The kernel gives the host's namespaces fixed inodes.
constexpr std::uint64_t kHostPidNamespace = 0xEFFFFFFC;
constexpr std::uint64_t kHostCgroupNamespace = 0xEFFFFFFB;

std::uint64_t inode_of(const std::string& path) {
  struct stat facts {};
  return ::stat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

std::uint32_t private_pid_namespace() {
  const std::uint64_t inode = inode_of("/proc/self/ns/pid");
  return inode == kHostPidNamespace ? 0 : static_cast<std::uint32_t>(inode);
}

bool has_private_cgroup_namespace() {
  const std::uint64_t inode = inode_of("/proc/self/ns/cgroup");
  return inode != 0 && inode != kHostCgroupNamespace;
}

// Entering a namespace takes CAP_SYS_ADMIN, even the one that we are in.
Result<> enter_namespace(const Descriptor& netns) {
  struct stat wanted {};
  struct stat current {};
  if (::fstat(netns.get(), &wanted) == 0 && ::stat("/proc/thread-self/ns/net", &current) == 0 &&
      wanted.st_ino == current.st_ino) {
    return {};
  }
  if (::setns(netns.get(), CLONE_NEWNET) == 0) return {};
  return fail_errno(errno == EPERM ? "enter the job's network namespace without CAP_SYS_ADMIN"
                                   : "enter the job's network namespace",
                    errno);
}

NetworkNamespaces::NetworkNamespaces(HostDirectories directories)
    : directories_(std::move(directories)),
      host_inode_(inode_of(directories_.of_process(1, "ns/net"))) {
  if (host_inode_ == 0) host_inode_ = inode_of(directories_.proc + "/self/ns/net");
}

Result<Descriptor> NetworkNamespaces::open(Netns netns) const {
  const std::uint64_t wanted = netns == kHostNetns ? host_inode_ : netns;
  std::vector<std::string> ways{directories_.proc + "/self/ns/net"};
  for (const DirectoryEntry& entry : list_directory(directories_.proc)) {
    if (const auto pid = parse_number<Pid>(entry.name)) {
      ways.push_back(directories_.of_process(*pid, "ns/net"));
    }
  }
  for (const DirectoryEntry& entry : list_directory(std::string(kNamed))) {
    ways.push_back(std::string(kNamed) + entry.name);
  }
  for (const std::string& path : ways) {
    if (inode_of(path) != wanted) continue;
    Descriptor opened(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    struct stat facts {};  // the process may have moved in between
    if (opened && ::fstat(opened.get(), &facts) == 0 && facts.st_ino == wanted) return opened;
  }
  return fail(ErrorKind::failed, "no process that we can see is in that network namespace");
}

}  // namespace whystall
