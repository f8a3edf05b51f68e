// What must hold before a BPF program can work, each with its own remedy.
#pragma once

#include "base/result.h"
#include "host/paths.h"

namespace whystall {

// Privileges, and the kernel's type information.
Result<> check_bpf_usable();

// BPF programs report the host's PIDs, and a task iterator sees only its own namespace.
Result<> check_host_pids(const HostPaths& paths);

// Whether it is built in, or has finished loading.
bool has_module(std::string_view name, const HostPaths& paths);

}  // namespace whystall
