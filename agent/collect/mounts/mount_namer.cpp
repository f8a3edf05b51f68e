#include "collect/mounts/mount_namer.h"

#include "base/files.h"
#include "host/mounts.h"

namespace whystall {
namespace {

// A name is looked up again after this long, since device numbers are reused after an unmount.
constexpr Nanos kValidity = 10 * kSecond;
// Longer, so that a job renews its name for a mount before the host's can replace it.
constexpr Nanos kHostValidity = 3 * kValidity;

// A filesystem makes its first calls before it is listed, so the search is repeated for this long.
constexpr Nanos kMounting = 5 * kSecond;

// A process that has exited has no mounts, but its parent most likely had the same.
Pid process_to_ask(Tid tid, const Frame& frame) {
  Pid pid = 0;
  for (const ThreadSample& thread : frame.threads) {
    if (thread.tid == tid) pid = thread.exited ? thread.parent_pid : thread.pid;
  }
  return pid;
}

}  // namespace

void MountNamer::collect(Frame& frame) {
  name_for_threads(frame);
  name_for_host(frame);
}

void MountNamer::name_for_host(Frame& frame) {
  // A mount that was just named as a job sees it keeps that name.
  for (const auto& [filesystem, mount] : frame.mounts)
    host_searches_[filesystem] = {frame.time, true};
  std::erase_if(host_searches_,
                [&](const auto& entry) { return frame.time - entry.second.began > kHostValidity; });

  std::optional<std::vector<MountEntry>> entries;
  const auto name = [&](DeviceId filesystem) {
    Search& search = host_searches_.try_emplace(filesystem, Search{frame.time}).first->second;
    if (search.done || frame.time - search.began > kMounting) return;
    if (!entries) {
      entries = parse_mountinfo(read_or_empty(directories_.of_process(1, "mountinfo")) +
                                read_or_empty(directories_.proc + "/self/mountinfo"));
    }
    auto mount = find_mount(*entries, filesystem, directories_);
    search.done = mount.has_value();
    if (mount) frame.mounts[filesystem] = std::move(*mount);
  };
  for (const auto& [key, calls] : frame.node.remote.rpc) name(key.filesystem);
  for (const auto& [key, requests] : frame.node.remote.fuse) name(key.filesystem);
}

void MountNamer::name_for_threads(Frame& frame) {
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
    const auto entries = parse_mountinfo(
        read_or_empty(directories_.of_process(process_to_ask(tid, frame), "mountinfo")));
    if (entries.empty()) continue;
    valid_until_[filesystem] = frame.time + kValidity;
    auto mount = find_mount(entries, filesystem, directories_);
    // A container's overlay has its layers on the host's mounts.
    if (!mount) {
      mount = find_mount(parse_mountinfo(read_or_empty(directories_.of_process(1, "mountinfo"))),
                         filesystem, directories_);
    }
    if (!mount) mount = find_raw_device(filesystem, directories_);
    if (mount) frame.mounts[filesystem] = std::move(*mount);
  }
}

}  // namespace whystall
