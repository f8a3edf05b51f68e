// What must hold before a collector can work, each with its own remedy.
#pragma once

#include <initializer_list>

#include "base/result.h"
#include "frame/privileges.h"
#include "host/directories.h"

namespace whystall {

Capabilities own_capabilities();

// The error names the privileges that we lack. `action` goes on from "not permitted to".
Result<> check_privileges(std::string_view action, std::initializer_list<Privilege> needed);

// Privileges, lockdown, and the kernel's type information.
Result<> check_bpf_usable();

// BPF programs and /proc must number processes alike.
Result<> check_procfs(const HostDirectories& directories);

// Fails if some jobs, or their names and ranks, are hidden from us. The rest can still be watched.
Result<> check_sees_all_jobs();

// Whether it is built in, or has finished loading.
bool has_module(std::string_view name, const HostDirectories& directories);

}  // namespace whystall
