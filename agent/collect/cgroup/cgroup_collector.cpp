#include "collect/collector.h"
#include "collect/jobs/watched_processes.h"
#include "host/limits.h"

namespace whystall {
namespace {

// Reads the limits and the throttling of the cgroups that the watched processes are in.
class CgroupCollector final : public Collector {
 public:
  explicit CgroupCollector(const CgroupLayout& layout)
      : layout_(layout), reaches_host_(layout.check_reaches_host()) {}

  // There is nothing to read until the processes' cgroups are known.
  Result<> collect(Frame& /*frame*/) override { return {}; }

  void collect_for_jobs(const WatchedProcesses& processes, Frame& frame) override {
    read_limits(layout_, processes.cgroups(), frame.node);
  }

  Status status() const override { return {.complete = reaches_host_}; }

 private:
  const CgroupLayout& layout_;
  Result<> reaches_host_;
};

}  // namespace

StartedCollector start_cgroup(CollectorSetup& setup) {
  if (!setup.cgroups.all.empty()) return std::make_unique<CgroupCollector>(setup.cgroups);
  return fail(ErrorKind::unsupported, "no cgroup filesystem is mounted",
              "mount the host's /sys/fs/cgroup; read-only is enough");
}

}  // namespace whystall
