// How a process was started: its command line and environment.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "frame/tasks.h"
#include "host/directories.h"

namespace whystall {

// Fills in command, launch, environment and job_key. Both texts are NUL-separated.
ProcessFacts parse_invocation(std::string_view cmdline, std::string_view environment,
                              std::string_view job_key_variable);

// Its title names its job, which parse_invocation() puts in the environment.
inline constexpr std::string_view kSlurmStepDaemon = "slurmstepd";

// Each is 0 if it has gone. These never block.
UserId real_user_of(Pid pid, const HostDirectories& directories);
Pid parent_of(Pid pid, const HostDirectories& directories);
// Far cheaper than the real user, but root for a process that has changed its user.
UserId effective_user_of(Pid pid, const HostDirectories& directories);
// Cgroup v1 shows such a process as in no cgroup.
bool is_exiting_or_gone(Pid pid, const HostDirectories& directories);

// Both files are in the process's memory, and reading them blocks for as long as that is locked,
// which on a dead mount is for ever. So a helper thread reads, and is left behind if it sticks.
class InvocationReader {
 public:
  InvocationReader(HostDirectories directories, std::string job_key_variable)
      : directories_(std::move(directories)), job_key_variable_(std::move(job_key_variable)) {}

  // Processes that are gone or stuck are missing from the result.
  std::map<Pid, ProcessFacts> read(std::vector<Pid> pids);

 private:
  struct Batch;
  struct Stuck {
    std::weak_ptr<Batch> batch;  // expires when the helper returns
    UserId user = 0;
  };

  void leave_out_stuck(std::vector<Pid>& pids) const;

  HostDirectories directories_;
  std::string job_key_variable_;
  std::map<Pid, Stuck> stuck_;
};

}  // namespace whystall
