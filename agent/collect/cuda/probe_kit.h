#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "base/shares.h"
#include "collect/bpf/uprobes.h"
#include "host/directories.h"
#include "whystall/cuda.h"

struct bpf_map;

namespace whystall {

// What every probing thread needs. It is shared, since those threads can outlive the collector.
struct ProbeKit {
  HostDirectories directories;
  UprobeAttacher attacher;
  bool times_calls = true;

  std::shared_ptr<const void> object;  // owns all that follows
  const bpf_program* on_entry = nullptr;
  const bpf_program* at_call_site = nullptr;
  const bpf_map* callers = nullptr;
  std::span<ws_cuda_process> processes;
  const __u64* lost_events = nullptr;
};

// One process's row in the kit, which is free again once nothing holds this.
struct ProbedProcess {
  std::shared_ptr<const ProbeKit> kit;
  Pid pid = 0;
  UserId user = 0;
  std::uint8_t row = 0;

  ws_cuda_process& shared() const { return kit->processes[row]; }
  std::string path(const std::string& name) const { return kit->directories.of_process(pid, name); }
};

}  // namespace whystall
