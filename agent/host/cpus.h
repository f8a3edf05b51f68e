#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "frame/ids.h"

namespace whystall {

// A running total of busy time for each CPU, from /proc/stat. It is `now` less the idle time, which
// the kernel measures, where it only samples the other columns.
std::map<std::uint32_t, Nanos> parse_cpu_busy(std::string_view proc_stat, Nanos now);

// Empty if the process is gone.
std::vector<std::uint32_t> allowed_cpus(Pid pid);

}  // namespace whystall
