#pragma once

#include <memory>

#include "collect/block/disk_totals.h"
#include "collect/block/io_users.h"
#include "collect/block/latency_reader.h"
#include "collect/collector.h"
#include "host/disks.h"

namespace whystall {

// Runs bpf/block.bpf.c.
class BlockCollector final : public Collector {
 public:
  ~BlockCollector() override;

  Result<> collect(Frame& frame) override;
  Result<> follow(const HookPlan& plan) override;

 private:
  friend StartedCollector start_block(CollectorSetup& setup);
  struct Programs;
  BlockCollector(std::unique_ptr<Programs> programs, HostDirectories directories,
                 const CgroupLayout& cgroups);

  Result<> attach();
  Result<> read_disks(Nanos now, NodeCounters& into);
  Result<> read_users(Nanos now, NodeCounters& into);
  Result<> read_spikes(NodeCounters& into);

  std::unique_ptr<Programs> programs_;
  HostDirectories directories_;
  CgroupLayout cgroups_;
  DiskReader disks_;
  DiskTotals totals_;
  LatencyReader latencies_;
  IoUsers owners_;
  IoUsers submitters_;
  Hooks completion_hooks_;
  Hooks stamp_hooks_;
  Hooks submitter_hooks_;
  Hooks stacked_hooks_;
  std::map<DeviceId, DeviceId> nvme_paths_;  // to the namespace that each leads to
  std::uint64_t unstamped_ = 0;
  Nanos stamps_until_ = 0;
  bool has_stacked_ = false;
  HookPlan plan_;
  bool has_resumed_ = false;  // in this tick
};

}  // namespace whystall
