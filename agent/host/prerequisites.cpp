#include "host/prerequisites.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "host/namespaces.h"

namespace whystall {

Capabilities own_capabilities() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> data{};
  if (::syscall(SYS_capget, &header, data.data()) != 0) return {};
  return std::uint64_t{data[1].effective} << 32 | data[0].effective;
}

Result<> check_privileges(std::string_view action, std::initializer_list<Privilege> needed) {
  const Capabilities held = own_capabilities();
  std::vector<std::string_view> missing;
  for (const Privilege& privilege : needed) {
    if (!privilege.is_in(held)) missing.push_back(privilege.name);
  }
  if (missing.empty()) return {};
  const std::string names = fmt::format("{}", fmt::join(missing, " and "));
  return fail(ErrorKind::unsupported,
              fmt::format("not permitted to {}: that takes root, or {}", action, names),
              fmt::format("run it with sudo, or give its unit or container {}", names));
}

Result<> check_bpf_usable() {
  if (auto may = check_privileges("load BPF programs", {kMayLoad, kMayTrace}); !may) return may;
  if (read_or_empty("/sys/kernel/security/lockdown").find("[confidentiality]") !=
      std::string::npos) {
    return fail(ErrorKind::unsupported,
                "kernel lockdown is at confidentiality, which keeps BPF from reading kernel memory",
                "boot with lockdown=integrity, under which whystall works");
  }
  if (::access("/sys/kernel/btf/vmlinux", R_OK) != 0) {
    return fail(ErrorKind::unsupported,
                "the kernel's type information (BTF) is not at /sys/kernel/btf/vmlinux",
                "use a kernel built with CONFIG_DEBUG_INFO_BTF=y; in a container, mount /sys");
  }
  return {};
}

// NSpid has our number in the namespace of that procfs, and in each one below it.
Result<> check_procfs(const HostDirectories& directories) {
  const std::string status = read_or_empty(directories.proc + "/self/status");
  for (const std::string_view line : split(status, "\n")) {
    if (!line.starts_with("NSpid:") || split(line).size() == 2) continue;
    return fail(
        ErrorKind::unsupported, directories.proc + " belongs to another PID namespace",
        "share that namespace, as with hostPID: true or --pid=host; or mount our own /proc");
  }
  if (!status.empty()) return {};
  return fail(ErrorKind::unsupported, "this process is not to be found in " + directories.proc,
              "mount procfs there, or name its place with --path.procfs");
}

Result<> check_sees_all_jobs() {
  if (auto may = check_privileges("read the names and ranks of other users' jobs",
                                  {kMayInspect, kMayRead});
      !may)
    return may;
  if (private_pid_namespace() == 0) return {};
  return fail(ErrorKind::unsupported,
              "only the processes of this PID namespace are seen, so rivals for a CPU and FUSE "
              "daemons outside it are not",
              "none for a sidecar; to watch the node, use hostPID: true or docker run --pid=host");
}

bool has_module(std::string_view name, const HostDirectories& directories) {
  const std::string directory = directories.sys + "/module/" + std::string(name);
  if (list_directory(directory).empty()) return false;
  const std::string state = read_or_empty(directory + "/initstate");
  return state.empty() || state.starts_with("live");
}

}  // namespace whystall
