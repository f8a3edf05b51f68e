#include "host/prerequisites.h"

#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/files.h"

namespace whystall {
namespace {

bool has_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> data{};
  if (::syscall(SYS_capget, &header, data.data()) != 0) return false;
  return (data[static_cast<std::size_t>(capability / 32)].effective >> (capability % 32) & 1) != 0;
}

}  // namespace

Result<> check_bpf_usable() {
  if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON))) {
    return fail(ErrorKind::unsupported,
                "not permitted to load BPF programs: that takes root, or CAP_BPF and CAP_PERFMON",
                "run it with sudo, or in a privileged container");
  }
  if (::access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return fail(ErrorKind::unsupported,
                "the kernel's type information (BTF) is not at /sys/kernel/btf/vmlinux",
                "use a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys");
  }
  return {};
}

Result<> check_host_pids(const HostPaths& paths) {
  constexpr ino_t kHostPidNamespace = 0xEFFFFFFC;  // fixed by the kernel
  const std::string link = paths.proc + "/self/ns/pid";
  struct stat status {};
  if (::stat(link.c_str(), &status) != 0) {
    return fail(ErrorKind::unsupported, fail_errno("read " + link, errno).value().what,
                "mount procfs there, or name its place with --path.procfs");
  }
  if (status.st_ino != kHostPidNamespace) {
    return fail(ErrorKind::unsupported,
                "running in a private PID namespace, which hides the node's processes",
                "share the host's: docker run --pid=host, or hostPID: true in Kubernetes");
  }
  return {};
}

bool has_module(std::string_view name, const HostPaths& paths) {
  const std::string directory = paths.sys + "/module/" + std::string(name);
  if (list_directory(directory).empty()) return false;
  const std::string state = read_or_empty(directory + "/initstate");
  return state.empty() || state.starts_with("live");
}

}  // namespace whystall
