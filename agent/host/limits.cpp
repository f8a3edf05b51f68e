#include "host/limits.h"

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"
#include "host/fields.h"

namespace whystall {
namespace {

struct Group {
  std::string cgroup;
  std::string directory;
  bool v2 = false;
  bool has_members = false;  // as opposed to being an ancestor only

  std::string file(std::string_view name) const { return directory + "/" + std::string(name); }
};

std::vector<Group> with_ancestors(const std::optional<Hierarchy>& hierarchy,
                                  const std::vector<CgroupPaths>& all,
                                  std::string CgroupPaths::*controller) {
  if (!hierarchy) return {};
  std::map<std::string, bool> cgroups;
  for (const CgroupPaths& paths : all) {
    std::string path = paths.*controller;
    cgroups[path] = true;
    while (path.starts_with('/') && path.rfind('/') > 0) {
      path.resize(path.rfind('/'));
      cgroups.try_emplace(path, false);
    }
  }
  std::vector<Group> groups;
  for (const auto& [cgroup, has_members] : cgroups) {
    if (auto directory = hierarchy->directory_of(cgroup)) {
      groups.push_back({cgroup, std::move(*directory), hierarchy->v2, has_members});
    }
  }
  return groups;
}

void read_cpu_quota(const Group& group, NodeCounters& into) {
  CpuQuota quota{.file = group.file(group.v2 ? "cpu.max" : "cpu.cfs_quota_us"), .v2 = group.v2};
  const std::string setting = read_or_empty(quota.file);
  const auto words = split(setting);
  if (words.empty()) return;
  quota.quota_us = parse_number<std::uint64_t>(words[0]).value_or(0);  // "max" or -1 is none
  if (quota.quota_us == 0) return;
  quota.period_us = (group.v2 ? parse_number<std::uint64_t>(words.back())
                              : read_number(group.file("cpu.cfs_period_us")))
                        .value_or(0);

  const std::string stat = read_or_empty(group.file("cpu.stat"));
  quota.periods = keyed_number(stat, "nr_periods").value_or(0);
  quota.throttled_periods = keyed_number(stat, "nr_throttled").value_or(0);
  quota.throttled =
      static_cast<Nanos>(group.v2 ? keyed_number(stat, "throttled_usec").value_or(0) * 1000
                                  : keyed_number(stat, "throttled_time").value_or(0));
  into.cpu_quotas[group.cgroup] = quota;
}

// Some kernels, such as 6.18, never count the hits of v1's limit with swap. That limit is reached
// first where it equals the other, as under Slurm and Kubernetes.
bool hits_limit_uncounted(const Group& group, std::uint64_t limit_with_swap) {
  constexpr std::uint64_t kMostFreedAtOnce = 64 << 20;
  const std::uint64_t used = read_number(group.file("memory.memsw.usage_in_bytes")).value_or(0);
  return used + std::min(limit_with_swap / 32, kMostFreedAtOnce) >= limit_with_swap &&
         read_number(group.file("memory.memsw.failcnt")) == 0U;
}

void read_memory_group(const Group& group, NodeCounters& into) {
  constexpr std::uint64_t kUnlimited = std::uint64_t{1} << 60;  // v1 has a huge number for none
  MemoryGroup memory;
  const auto limit_files =
      group.v2 ? std::vector{"memory.max", "memory.high"} : std::vector{"memory.limit_in_bytes"};
  for (const char* name : limit_files) {
    const std::uint64_t limit = read_number(group.file(name)).value_or(kUnlimited);
    if (limit >= kUnlimited) continue;
    if (memory.limit > 0) memory.second_limit = std::max(memory.limit, limit);
    if (memory.limit == 0 || limit < memory.limit) {
      memory.limit = limit;
      memory.file = group.file(name);
    }
  }
  if (memory.limit == 0 && !group.has_members) return;
  const auto page = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE));
  if (memory.limit > 0)
    memory.on_node = page * static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES));

  if (memory.limit > 0 && group.v2) {
    // Unlike memory.events, this leaves out the descendants' own limits.
    const std::string events = read_or_empty(group.file("memory.events.local"));
    memory.limit_hits =
        keyed_number(events, "max").value_or(0) + keyed_number(events, "high").value_or(0);
  } else if (memory.limit > 0) {
    memory.limit_hits = read_number(group.file("memory.failcnt")).value_or(0) +
                        read_number(group.file("memory.memsw.failcnt")).value_or(0);
    const auto with_swap = read_number(group.file("memory.memsw.limit_in_bytes"));
    if (with_swap && *with_swap < kUnlimited) memory.second_limit = with_swap;
  }

  const std::string stat = read_or_empty(group.file("memory.stat"));
  if (stat.empty()) return;
  const auto bytes = [&](const std::string& counter) {
    const std::string key = (group.v2 ? "workingset_" : "total_workingset_") + counter;
    const std::uint64_t pages = keyed_number(stat, key + "_file").value_or(0) +
                                keyed_number(stat, key + "_anon").value_or(0);
    return pages * page;
  };
  memory.refaulted_bytes = bytes("refault");
  memory.thrashed_bytes = bytes("activate");
  if (!group.v2 && memory.second_limit && hits_limit_uncounted(group, *memory.second_limit))
    memory.limit_hits += memory.refaulted_bytes / page;  // each has to push another page out
  into.memory_groups[group.cgroup] = memory;
}

struct IoSetting {
  std::string_view v1_file;
  std::string_view v2_key;
  bool writes;
  bool in_bytes;
};
constexpr std::array kIoSettings{
    IoSetting{"blkio.throttle.read_iops_device", "riops=", false, false},
    IoSetting{"blkio.throttle.read_bps_device", "rbps=", false, true},
    IoSetting{"blkio.throttle.write_iops_device", "wiops=", true, false},
    IoSetting{"blkio.throttle.write_bps_device", "wbps=", true, true},
};

// Lines are "8:0 100" on v1, and "8:0 rbps=max riops=100" on v2.
void add_io_limits(const Group& group, const IoSetting& setting, const std::string& file,
                   std::string_view text, NodeCounters& into) {
  const std::string_view key = group.v2 ? setting.v2_key : "";
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line);
    const auto disk = words.empty() ? std::nullopt : parse_device(words[0]);
    for (std::size_t i = 1; disk && i < words.size(); ++i) {
      if (!words[i].starts_with(key)) continue;
      if (const auto value = parse_number<std::uint64_t>(words[i].substr(key.size()))) {
        into.io_limits.push_back(
            {group.cgroup, file, group.v2, *disk, setting.writes, setting.in_bytes, *value});
      }
    }
  }
}

void read_io_limits(const Group& group, NodeCounters& into) {
  if (group.v2) {
    const std::string file = group.file("io.max");
    const std::string text = read_or_empty(file);
    for (const IoSetting& setting : kIoSettings) add_io_limits(group, setting, file, text, into);
  } else if (group.has_members) {  // v1 limits do not reach child cgroups
    for (const IoSetting& setting : kIoSettings) {
      const std::string file = group.file(setting.v1_file);
      add_io_limits(group, setting, file, read_or_empty(file), into);
    }
  }
}

}  // namespace

void read_limits(const CgroupLayout& layout, const std::vector<CgroupPaths>& cgroups,
                 NodeCounters& into) {
  for (const Group& group : with_ancestors(layout.cpu, cgroups, &CgroupPaths::cpu)) {
    read_cpu_quota(group, into);
  }
  for (const Group& group : with_ancestors(layout.memory, cgroups, &CgroupPaths::memory)) {
    read_memory_group(group, into);
  }
  for (const Group& group : with_ancestors(layout.io, cgroups, &CgroupPaths::io)) {
    read_io_limits(group, into);
  }
}

}  // namespace whystall
