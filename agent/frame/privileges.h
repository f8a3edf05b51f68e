// What each capability is for. docs/deployment.md says how that was found.
#pragma once

#include <linux/capability.h>

#include <array>
#include <bitset>
#include <string_view>

namespace whystall {

using Capabilities = std::bitset<64>;

struct Privilege {
  std::size_t number;
  std::string_view name;
  std::string_view allows;
  bool comes_with_admin = false;  // it was split off from CAP_SYS_ADMIN

  bool is_in(const Capabilities& held) const {
    return held[number] || (comes_with_admin && held[CAP_SYS_ADMIN]);
  }
};

inline constexpr Privilege kMayLoad{CAP_BPF, "CAP_BPF", "loading BPF programs", true};
inline constexpr Privilege kMayTrace{CAP_PERFMON, "CAP_PERFMON", "attaching them", true};
inline constexpr Privilege kMayInspect{CAP_SYS_PTRACE, "CAP_SYS_PTRACE",
                                       "the environment, stacks and namespaces of others' jobs"};
inline constexpr Privilege kMayRead{CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH",
                                    "the same, and the names of pods"};
inline constexpr Privilege kMayOpenMapped{CAP_CHECKPOINT_RESTORE, "CAP_CHECKPOINT_RESTORE",
                                          "opening a job's own CUDA and Python libraries", true};
inline constexpr Privilege kMaySendRaw{CAP_NET_RAW, "CAP_NET_RAW",
                                       "traces by TCP and ICMP, which check a loss"};
inline constexpr Privilege kMayAdminister{
    CAP_SYS_ADMIN, "CAP_SYS_ADMIN",
    "nfs and fuse as modules, probes from a job's network namespace, cuda before Linux 6.10, and "
    "the stacks of running code on Debian's kernels"};
inline constexpr std::array kPrivileges{kMayLoad,       kMayTrace,   kMayInspect,   kMayRead,
                                        kMayOpenMapped, kMaySendRaw, kMayAdminister};

}  // namespace whystall
