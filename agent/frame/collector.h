#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/fields.h"

namespace whystall {

struct CollectorInfo {
  std::string_view name;
  std::string_view measures;
};

inline constexpr CollectorInfo kSchedCollector{"sched", "stalls, and what workers do during them"};
inline constexpr CollectorInfo kBlockCollector{"block", "disk latency, and whose I/O it is"};
inline constexpr CollectorInfo kCgroupCollector{"cgroup", "CPU, memory and I/O limits"};
inline constexpr CollectorInfo kDiscoveryCollector{"discovery", "jobs, with no selector"};
inline constexpr CollectorInfo kNetCollector{"net", "packets on this host, and the jobs' peers"};
inline constexpr CollectorInfo kNfsCollector{"nfs", "NFS calls, and the servers behind mounts"};
inline constexpr CollectorInfo kFuseCollector{"fuse", "FUSE requests"};
inline constexpr CollectorInfo kGpuCollector{"gpu", "GPU activity and links, from NVML"};
inline constexpr CollectorInfo kCudaCollector{"cuda", "copies to the GPU, NCCL and cuFile calls"};
inline constexpr CollectorInfo kRdmaCollector{"rdma", "the traffic and health of RDMA ports"};
inline constexpr std::array kCollectors{
    kSchedCollector, kBlockCollector, kCgroupCollector, kDiscoveryCollector, kNetCollector,
    kNfsCollector,   kFuseCollector,  kGpuCollector,    kCudaCollector,      kRdmaCollector};

enum class CollectorState : std::uint8_t { active, off, unsupported, failed };

constexpr bool is_known(CollectorState value) {
  switch (value) {
    case CollectorState::active:
    case CollectorState::off:
    case CollectorState::unsupported:
    case CollectorState::failed:
      return true;
  }
  return false;
}

constexpr std::string_view name_of(CollectorState state) {
  constexpr std::array<std::string_view, 4> kNames{"active", "off", "unsupported", "failed"};
  return kNames[static_cast<std::size_t>(state)];
}

// An active collector with a reason works, but with the limit that the reason gives.
struct CollectorStatus {
  std::string name;
  CollectorState state = CollectorState::off;
  std::string reason;
  std::string remedy;
};
FIELDS(CollectorStatus, 4, Stored<&T::name>, Stored<&T::state>, Stored<&T::reason>,
       Stored<&T::remedy>)

}  // namespace whystall
