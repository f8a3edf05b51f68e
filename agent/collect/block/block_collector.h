#pragma once

#include <memory>

#include "collect/block/io_users.h"
#include "collect/block/latency_reader.h"
#include "collect/bpf/kernel_types.h"
#include "host/cgroups.h"
#include "host/disks.h"

namespace whystall {

// Runs bpf/block.bpf.c.
class BlockCollector {
 public:
  static Result<std::unique_ptr<BlockCollector>> start(const KernelTypes& kernel,
                                                       const HostDirectories& directories,
                                                       const CgroupLayout& cgroups);
  ~BlockCollector();

  Result<> collect(Nanos now, NodeCounters& into);
  Result<> count_submitters(bool on) { return submitter_hooks_.set_attached(on); }

 private:
  struct Programs;
  BlockCollector(std::unique_ptr<Programs> programs, HostDirectories directories,
                 const CgroupLayout& cgroups);

  Result<> read_disks(Nanos now, NodeCounters& into);
  Result<> read_users(Nanos now, NodeCounters& into);
  Result<> read_spikes(NodeCounters& into);

  std::unique_ptr<Programs> programs_;
  HostDirectories directories_;
  CgroupLayout cgroups_;
  DiskReader disks_;
  LatencyReader latencies_;
  IoUsers owners_;
  IoUsers submitters_;
  Hooks completion_hooks_;
  Hooks stamp_hooks_;
  Hooks submitter_hooks_;
  Hooks stacked_hooks_;
  std::map<DeviceId, DeviceId> nvme_paths_;  // to the namespace that each leads to
  std::uint64_t unstamped_ = 0;
  std::optional<Nanos> last_unstamped_;
};

}  // namespace whystall
