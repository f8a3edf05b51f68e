#pragma once

#include <cstdint>
#include <string>

namespace whystall {

// Process and thread IDs, as the host's PID namespace numbers them.
using Pid = std::uint32_t;
using Tid = std::uint32_t;

// A network namespace: its inode, or one of these two.
using Netns = std::uint32_t;
inline constexpr Netns kHostNetns = 0;
inline constexpr Netns kOtherNetns = 1;  // not known, or past the limit of a table

inline std::string netns_name(Netns netns) {
  return netns == kHostNetns ? "host" : netns == kOtherNetns ? "other" : std::to_string(netns);
}

inline std::string in_netns(const std::string& name, Netns netns) {
  return netns == kHostNetns ? name : name + "@" + netns_name(netns);
}

// A number that the agent never uses twice, or else this for the mounts that it and the host see.
using MountNamespace = std::uint32_t;
inline constexpr MountNamespace kHostMounts = 0;

// A disk or a filesystem, in the kernel's encoding, which is not that of stat(). 0 is unknown.
using DeviceId = std::uint32_t;

constexpr DeviceId device_id(std::uint32_t major_number, std::uint32_t minor_number) {
  return major_number << 20 | minor_number;
}

inline std::string device_numbers(DeviceId id) {
  return std::to_string(id >> 20) + ":" + std::to_string(id & 0xfffff);
}

// PIDs end at 2^22. From here on, a number stands in for the PID of someone else's process.
inline constexpr Pid kFirstStandInPid = 1 << 28;

constexpr bool is_stand_in(std::uint64_t pid) { return pid / kFirstStandInPid == 1; }

}  // namespace whystall
