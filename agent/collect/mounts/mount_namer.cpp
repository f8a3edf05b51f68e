#include "collect/mounts/mount_namer.h"

#include "base/files.h"
#include "base/maps.h"
#include "host/mounts.h"

namespace whystall {
namespace {

// A name is looked up again after this long, since device numbers are reused after an unmount.
constexpr Nanos kValidity = 10 * kSecond;
// Longer, so that a job renews its name for a mount before the host's can replace it.
constexpr Nanos kHostValidity = 3 * kValidity;

// A filesystem makes its first calls before it is listed, so the search is repeated for this long.
constexpr Nanos kMounting = 5 * kSecond;

// Each filesystem, with the threads that have waited on it.
std::set<std::pair<DeviceId, Tid>> waits_on_files(const Frame& frame) {
  std::set<std::pair<DeviceId, Tid>> waits;
  for (const auto* slices : {&frame.slices, &frame.unfinished}) {
    for (const Slice& slice : *slices) {
      for (const Wait& wait : slice.waits) {
        if (is_file_wait(wait.kind) && wait.who) waits.emplace(wait.who, slice.tid);
      }
    }
  }
  return waits;
}

}  // namespace

void MountNamer::collect(const WatchedProcesses& processes, Frame& frame) {
  const std::set<MountNamespace> in_use = processes.mount_namespaces();
  std::erase_if(points_, [&](const auto& entry) { return !in_use.contains(entry.first.second); });
  name_for_threads(processes, frame);
  name_for_host(frame);
}

// The mount goes into the frame with the names that other namespaces have for it.
void MountNamer::add_name(View view, Mount mount, Frame& frame) {
  points_[view] = mount.point;
  auto& points = mount.points.emplace();
  for (auto it = points_.lower_bound({view.first, 0});
       it != points_.end() && it->first.first == view.first; ++it) {
    points[it->first.second] = it->second;
  }
  frame.mounts[view.first] = std::move(mount);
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
    if (mount) add_name({filesystem, kHostMounts}, std::move(*mount), frame);
  };
  for (const auto& [key, calls] : frame.node.remote.rpc) name(key.filesystem);
  for (const auto& [key, requests] : frame.node.remote.fuse) name(key.filesystem);
}

void MountNamer::name_for_threads(const WatchedProcesses& processes, Frame& frame) {
  std::erase_if(valid_until_, [&](const auto& entry) { return entry.second <= frame.time; });

  const auto waits = waits_on_files(frame);
  if (waits.empty()) return;
  // A process that has exited has no mounts, but its parent most likely had the same.
  std::map<Tid, Pid> to_ask;
  for (const ThreadSample& thread : frame.threads)
    to_ask[thread.tid] = thread.exited ? thread.parent_pid : thread.pid;
  std::map<View, Pid> wanted;
  for (const auto& [filesystem, tid] : waits) {
    const Pid pid = value_in(to_ask, tid);
    const View view{filesystem, processes.mount_namespace_of(pid)};
    if (!valid_until_.contains(view)) wanted[view] = pid;
  }

  for (const auto& [view, pid] : wanted) {
    const DeviceId filesystem = view.first;
    const auto entries = parse_mountinfo(read_or_empty(directories_.of_process(pid, "mountinfo")));
    if (entries.empty()) continue;
    valid_until_[view] = frame.time + kValidity;
    auto mount = find_mount(entries, filesystem, directories_);
    // A container's overlay has its layers on the host's mounts.
    if (!mount) {
      mount = find_mount(parse_mountinfo(read_or_empty(directories_.of_process(1, "mountinfo"))),
                         filesystem, directories_);
    }
    if (!mount) mount = find_raw_device(filesystem, directories_);
    if (mount) add_name(view, std::move(*mount), frame);
  }
}

}  // namespace whystall
