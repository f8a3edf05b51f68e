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

  HostDirectories directories_;
  std::string job_key_variable_;
  std::map<Pid, std::weak_ptr<Batch>> stuck_;  // expires when the helper returns
};

}  // namespace whystall
