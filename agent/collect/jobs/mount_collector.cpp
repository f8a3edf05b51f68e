#include "collect/jobs/mount_collector.h"

#include "base/files.h"
#include "host/mounts.h"

namespace whystall {
namespace {

// Device numbers are reused after an unmount.
constexpr Nanos kValidity = 10 * kSecond;

// A process that has exited has no mounts, but its parent most likely had the same.
Pid process_to_ask(Tid tid, const Frame& frame) {
  Pid pid = 0;
  for (const ThreadSample& thread : frame.threads) {
    if (thread.tid == tid) pid = thread.exited ? thread.parent_pid : thread.pid;
  }
  return pid;
}

}  // namespace

void MountCollector::collect(Frame& frame) {
  std::erase_if(valid_until_, [&](const auto& entry) { return entry.second <= frame.time; });

  std::map<DeviceId, Tid> wanted;
  for (const auto* slices : {&frame.slices, &frame.unfinished}) {
    for (const Slice& slice : *slices) {
      for (const Wait& wait : slice.waits) {
        if (is_file_wait(wait.kind) && wait.who && !valid_until_.contains(wait.who)) {
          wanted[wait.who] = slice.tid;
        }
      }
    }
  }

  for (const auto& [filesystem, tid] : wanted) {
    const auto entries =
        parse_mountinfo(read_or_empty(paths_.of_process(process_to_ask(tid, frame), "mountinfo")));
    if (entries.empty()) continue;
    valid_until_[filesystem] = frame.time + kValidity;
    auto mount = find_mount(entries, filesystem, paths_);
    // A container's overlay has its layers on the host's mounts.
    if (!mount) {
      mount = find_mount(parse_mountinfo(read_or_empty(paths_.of_process(1, "mountinfo"))),
                         filesystem, paths_);
    }
    if (mount) frame.mounts[filesystem] = std::move(*mount);
  }
}

}  // namespace whystall
