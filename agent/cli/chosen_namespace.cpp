#include "cli/chosen_namespace.h"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <cerrno>

#include "collect/jobs/selector.h"

namespace whystall {
namespace {

Result<Descriptor> open_at(const std::string& path) {
  Descriptor netns(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!netns && errno != ENOENT) return fail_errno("open " + path, errno, "run it with sudo");
  if (!netns || ::ioctl(netns.get(), NS_GET_NSTYPE) != CLONE_NEWNET) {
    return fail(ErrorKind::bad_input, "there is no network namespace at " + path,
                "give a name that `ip netns` lists, or /proc/PID/ns/net");
  }
  return netns;
}

}  // namespace

Result<Descriptor> open_chosen_namespace(const Settings& settings,
                                         const std::optional<std::string>& name) {
  const Selection& selection = settings.selection;
  if (selection.pids.size() + selection.jobs.size() + selection.cgroups.size() + (name ? 1 : 0) >
      1) {
    return fail(ErrorKind::bad_input, "probes leave from one network namespace",
                "give only one --netns, --pid, --job or --cgroup");
  }
  if (name) return open_at(name->find('/') == std::string::npos ? "/run/netns/" + *name : *name);
  if (selection.empty()) return Descriptor();

  InvocationReader invocations(settings.directories, settings.job_key_variable);
  Selector selector(selection, settings.directories, CgroupLayout::detect(settings.directories));
  if (auto exists = selector.settle(invocations); !exists) return Failure(exists.error());
  const std::set<Pid> pids = selector.find(monotonic_now(), invocations);
  if (pids.empty()) return fail(ErrorKind::bad_input, "no process is selected", "give a --pid");
  // Take the highest PID: the lowest may be a launcher that stayed outside the job's container.
  return open_at(settings.directories.of_process(*pids.rbegin(), "ns/net"));
}

}  // namespace whystall
