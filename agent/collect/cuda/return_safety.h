#pragma once

#include <string>
#include <string_view>

#include "collect/bpf/kernel_types.h"

namespace whystall {

// A return probe replaces a return address, and some kernels get that wrong in ways that kill the
// process.
struct ReturnSafety {
  bool returns_by_system_call = false;  // x86-64 from Linux 6.11
  bool seccomp_can_deny_it = false;     // Linux 6.11 to 6.13, before their fix

  // By trying the call, since vendors backport both it and the fix.
  static ReturnSafety detect(const KernelTypes& kernel);

  // Given /proc/PID/status. Empty if the process's returns can be probed.
  std::string obstacle_for(std::string_view status) const;
};

}  // namespace whystall
