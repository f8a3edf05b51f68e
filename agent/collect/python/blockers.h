// Says what a sleeping thread waits for, from its system call in /proc. Of the job's memory it
// reads only that call's time-out.
#pragma once

#include <array>

#include "collect/python/process_memory.h"
#include "frame/stacks.h"
#include "host/directories.h"

namespace whystall {

struct SystemCall {
  std::uint64_t number = 0;
  std::array<std::uint64_t, 6> arguments{};
};

// From /proc/PID/syscall. Empty for a thread that runs, or that is in no call.
std::optional<SystemCall> parse_system_call(std::string_view text);

// From /proc/locks: the processes that hold a lock for which this one waits.
std::set<Pid> holders_of_awaited_locks(std::string_view text, Pid waiter);

// It may block for ever.
std::optional<Blocker> find_blocker(const HostDirectories& directories, const ProcessMemory& memory,
                                    Pid pid, Tid tid, bool is_trainer);

}  // namespace whystall
