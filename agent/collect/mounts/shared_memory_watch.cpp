#include "collect/mounts/shared_memory_watch.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/maps.h"
#include "base/text.h"
#include "host/mounts.h"

namespace whystall {
namespace {

constexpr Nanos kSizeValidity = 30 * kSecond;

// One with no size of its own has half of the node's memory. A later mount hides an earlier one.
std::optional<std::uint64_t> small_size_in(const std::vector<MountEntry>& entries) {
  const auto mount =
      std::ranges::find(entries.rbegin(), entries.rend(), "/dev/shm", &MountEntry::point);
  if (mount == entries.rend() || mount->type != "tmpfs") return std::nullopt;
  for (const std::string_view option : split(mount->options, ",")) {
    if (!option.starts_with("size=") || !option.ends_with('k')) continue;
    const auto kibibytes = parse_number<std::uint64_t>(option.substr(5, option.size() - 6));
    if (kibibytes > 0U && *kibibytes < SharedMemory::kAmple >> 10) return *kibibytes << 10;
  }
  return std::nullopt;
}

std::map<MountNamespace, SharedMemory> read_use(
    const std::map<MountNamespace, std::string>& paths) {
  std::map<MountNamespace, SharedMemory> readings;
  for (const auto& [space, path] : paths) {
    struct statfs facts {};
    if (::statfs(path.c_str(), &facts) != 0 || facts.f_type != TMPFS_MAGIC) continue;
    const auto block = static_cast<std::uint64_t>(facts.f_bsize);
    readings[space] = {facts.f_blocks * block, (facts.f_blocks - facts.f_bfree) * block};
  }
  return readings;
}

}  // namespace

void SharedMemoryWatch::collect(const WatchedProcesses& processes,
                                const HostDirectories& directories, Frame& frame) {
  std::map<MountNamespace, Pid> members;
  for (const ThreadSample& thread : frame.threads) {
    if (thread.tid == thread.pid && !thread.exited && !thread.is_outsider())
      members.try_emplace(processes.mount_namespace_of(thread.pid), thread.pid);
  }
  members.erase(kHostMounts);  // which stands for any that could not be told
  std::erase_if(known_, [&](const auto& entry) { return !members.contains(entry.first); });

  Readings readings;
  if (reading_ && !reading_->is_running()) readings = std::exchange(reading_, {})->take();
  std::map<MountNamespace, std::string> paths;
  for (const auto& [space, pid] : members) {
    Known& known = known_[space];
    if (frame.time >= known.valid_until) {
      const auto entries = parse_mountinfo(read_or_empty(directories.of_process(pid, "mountinfo")));
      if (!entries.empty()) known = {frame.time + kSizeValidity, small_size_in(entries)};
    }
    if (!known.small_size) continue;
    SharedMemory memory = value_in(readings, space);
    // It has been mounted anew.
    if (memory.used && memory.size != known.small_size) known.valid_until = 0;
    if (memory.size != known.small_size) memory = {*known.small_size};
    auto& table = frame.node.shared_memory;
    (table ? *table : table.emplace())[space] = memory;
    paths[space] = directories.of_process(pid, "root/dev/shm");
  }
  if (!reading_ && !paths.empty()) reading_.emplace([paths] { return read_use(paths); });
}

}  // namespace whystall
