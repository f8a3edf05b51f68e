#include <unistd.h>

#include "collect/collector.h"
#include "collect/jobs/watched_processes.h"
#include "host/limits.h"
#include "host/namespaces.h"

namespace whystall {
namespace {

// Reads the limits and the throttling of the cgroups that the watched processes are in.
class CgroupCollector final : public Collector {
 public:
  CgroupCollector(const CgroupLayout& layout, const HostDirectories& directories)
      : layout_(layout) {
    if (has_private_cgroup_namespace())
      own_in_namespace_ = layout.of_process(static_cast<Pid>(::getpid()), directories);
    check_reach({});
  }

  // There is nothing to read until the processes' cgroups are known.
  Result<> collect(Frame& /*frame*/) override { return {}; }

  void collect_for_jobs(const WatchedProcesses& processes, Frame& frame) override {
    const std::vector<CgroupPaths> cgroups = processes.cgroups();
    read_limits(layout_, cgroups, frame.node);
    check_reach(cgroups);
  }

  Status status() const override { return {.complete = reaches_host_}; }

 private:
  void check_reach(const std::vector<CgroupPaths>& jobs) {
    if (own_in_namespace_) reaches_host_ = layout_.check_reaches(*own_in_namespace_, jobs);
  }

  const CgroupLayout& layout_;
  std::optional<CgroupPaths> own_in_namespace_;
  Result<> reaches_host_;
};

}  // namespace

StartedCollector start_cgroup(CollectorSetup& setup) {
  if (!setup.cgroups.all.empty())
    return std::make_unique<CgroupCollector>(setup.cgroups, setup.settings.directories);
  return fail(ErrorKind::unsupported, "no cgroup filesystem is mounted",
              "mount the host's /sys/fs/cgroup; read-only is enough");
}

}  // namespace whystall
