#include <unistd.h>

#include "collect/mounts/parallel_collector.h"
#include "host/gpfs.h"
#include "host/lustre.h"

namespace whystall {

StartedCollector start_lustre(CollectorSetup& setup) {
  const HostDirectories directories = setup.settings.directories;
  return std::make_unique<ParallelCollector<LustreReader>>(ParallelCollector<LustreReader>::Kind{
      "lustre", &RemoteCounters::lustre, 800 * kMillisecond,
      [=](const std::string& name) { return LustreReader(directories, name); },
      [path = directories.sys + "/fs/lustre"]() -> Result<> {
        if (::access(path.c_str(), F_OK) == 0) return {};
        return fail(ErrorKind::unsupported, "no Lustre client is loaded",
                    "the collector starts by itself when one is");
      }});
}

StartedCollector start_gpfs(CollectorSetup& setup) {
  const std::string mmpmon = setup.settings.mmpmon;
  if (mmpmon.empty()) {
    return fail(ErrorKind::unsupported, "GPFS's monitor is not named",
                "on a node with GPFS, set gpfs.mmpmon to /usr/lpp/mmfs/bin/mmpmon");
  }
  // Each reading starts a program, and GPFS counts by the second.
  return std::make_unique<ParallelCollector<GpfsReader>>(ParallelCollector<GpfsReader>::Kind{
      "gpfs", &RemoteCounters::gpfs, 1500 * kMillisecond,
      [=](const std::string& /*name*/) { return GpfsReader(mmpmon); },
      [=]() -> Result<> {
        if (::access(mmpmon.c_str(), X_OK) == 0) return {};
        const int error = errno;
        return fail(ErrorKind::failed, fail_errno("run " + mmpmon, error).value().what,
                    "check gpfs.mmpmon");
      }});
}

}  // namespace whystall
