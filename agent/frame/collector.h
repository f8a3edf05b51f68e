// The table of collectors, and what a frame says about each of them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/fields.h"

// The only list of collectors. Their flags, config keys, doctor's lines, statuses and
// whystall_collector_up follow from it. They are shown and read in this order, so one that needs
// another must come after it.
//
// The columns are the constant by which code refers to the collector, the name by which users do,
// the function that starts it, when that is called (see collect/collector.h), where it is needed,
// and what it measures. It is a macro so that the layers below collect/ can take the names without
// the functions.
#define WHYSTALL_COLLECTORS(ROW)                                                                \
  ROW(kSchedCollector, "sched", start_sched, Starts::as_required(), Needed::everywhere,         \
      "stalls, and what workers do during them")                                                \
  ROW(kPythonCollector, "python", start_python, Starts::at_once(), Needed::everywhere,          \
      "what Python trainers are doing, from their stacks")                                      \
  ROW(kBlockCollector, "block", start_block, Starts::at_once(), Needed::everywhere,             \
      "disk latency, and whose I/O it is")                                                      \
  ROW(kCgroupCollector, "cgroup", start_cgroup, Starts::at_once(), Needed::everywhere,          \
      "CPU, memory and I/O limits")                                                             \
  ROW(kDiscoveryCollector, "discovery", start_discovery, Starts::at_once(), Needed::everywhere, \
      "jobs, with no selector")                                                                 \
  ROW(kNetCollector, "net", start_net, Starts::at_once(), Needed::everywhere,                   \
      "packets on this host, and the jobs' peers")                                              \
  ROW(kNfsCollector, "nfs", start_nfs, Starts::with_module("nfs_initiate_read"),                \
      Needed::where_present, "NFS calls, and the servers behind mounts")                        \
  ROW(kFuseCollector, "fuse", start_fuse, Starts::with_module("fuse_request_end"),              \
      Needed::where_present, "FUSE requests")                                                   \
  ROW(kLustreCollector, "lustre", start_lustre, Starts::after_bpf(), Needed::where_present,     \
      "calls to Lustre's targets")                                                              \
  ROW(kGpfsCollector, "gpfs", start_gpfs, Starts::after_bpf(), Needed::where_present,           \
      "the network's part of GPFS's calls")                                                     \
  ROW(kGpuCollector, "gpu", start_gpu, Starts::after_bpf(), Needed::where_present,              \
      "GPU activity and links, from NVML")                                                      \
  ROW(kCudaCollector, "cuda", start_cuda, Starts::at_once(), Needed::everywhere,                \
      "copies to the GPU, NCCL and cuFile calls")                                               \
  ROW(kRdmaCollector, "rdma", start_rdma, Starts::after_bpf(), Needed::where_present,           \
      "the traffic and health of RDMA ports")

namespace whystall {

// A node that lacks the device or filesystem for a collector misses nothing by it.
enum class Needed : std::uint8_t { everywhere, where_present };

struct CollectorInfo {
  std::string_view name;
  std::string_view measures;
  Needed needed;
};

#define WHYSTALL_ROW(constant, name, start, starts, needed, measures) \
  inline constexpr CollectorInfo constant{name, measures, needed};
WHYSTALL_COLLECTORS(WHYSTALL_ROW)
#undef WHYSTALL_ROW

#define WHYSTALL_ROW(constant, name, start, starts, needed, measures) constant,
inline constexpr std::array kCollectors{WHYSTALL_COLLECTORS(WHYSTALL_ROW)};
#undef WHYSTALL_ROW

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
