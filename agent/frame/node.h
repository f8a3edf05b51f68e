// The node's counters. The same types hold running totals, in a Frame, and the change over a
// period.
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <map>
#include <string>
#include <string_view>

#include "base/fields.h"
#include "frame/bursts.h"
#include "frame/gpu.h"
#include "frame/histogram.h"
#include "frame/packets.h"
#include "frame/rdma.h"
#include "frame/remote.h"
#include "frame/shedding.h"
#include "frame/tasks.h"

namespace whystall {

// In the order of ws_block_op.
inline constexpr std::array<std::string_view, 4> kBlockOpNames{"read", "write", "flush", "discard"};
inline constexpr std::size_t kBlockRead = 0;
inline constexpr std::size_t kBlockWrite = 1;

struct BlockOpCounters {
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
  std::uint64_t errors = 0;
  Histogram queue;
  Histogram device;
};
FIELDS(BlockOpCounters, 5, Counter<&T::requests>, Counter<&T::bytes>, Counter<&T::errors>,
       Counter<&T::queue>, Counter<&T::device>)

struct DiskCounters {
  std::string name;
  bool ever_used = false;  // since boot; a node has many loop devices that never are
  Nanos busy = 0;
  std::uint64_t reads_in_flight = 0;
  std::uint64_t writes_in_flight = 0;
  std::array<BlockOpCounters, kBlockOpNames.size()> ops;
  std::vector<DeviceId> members;  // the disks that it is stacked on

  std::uint64_t in_flight() const { return reads_in_flight + writes_in_flight; }
  bool has_requests() const {
    return std::ranges::any_of(ops, [](const BlockOpCounters& op) { return op.requests > 0; });
  }
};
FIELDS(DiskCounters, 7, Label<&T::name>, Label<&T::ever_used>, Counter<&T::busy>,
       Gauge<&T::reads_in_flight>, Gauge<&T::writes_in_flight>, Counter<&T::ops>,
       Label<&T::members>)

// A cgroup or a process, on one disk.
struct IoUserKey {
  DeviceId disk = 0;
  std::uint64_t id = 0;

  auto operator<=>(const IoUserKey&) const = default;
};
FIELDS(IoUserKey, 2, Stored<&T::disk>, Stored<&T::id>)

struct IoUse {
  std::string name;    // of the process
  std::string cgroup;  // empty if it could not be found
  std::uint64_t requests = 0;
  std::uint64_t bytes = 0;
};
FIELDS(IoUse, 4, Label<&T::name>, Label<&T::cgroup>, Counter<&T::requests>, Counter<&T::bytes>)

struct FileWaitKey {
  DeviceId filesystem = 0;
  WaitKind kind = WaitKind::read;

  auto operator<=>(const FileWaitKey&) const = default;
};
FIELDS(FileWaitKey, 2, Stored<&T::filesystem>, Stored<&T::kind>)

// For each limit, `file` is where it is set, and `v2` says which syntax that file takes.
struct CpuQuota {
  std::string file;
  bool v2 = false;
  std::uint64_t quota_us = 0;
  std::uint64_t period_us = 0;
  std::uint64_t periods = 0;
  std::uint64_t throttled_periods = 0;
  Nanos throttled = 0;  // summed over CPUs
};
FIELDS(CpuQuota, 7, Label<&T::file>, Label<&T::v2>, Label<&T::quota_us>, Label<&T::period_us>,
       Counter<&T::periods>, Counter<&T::throttled_periods>, Counter<&T::throttled>)

struct MemoryGroup {
  std::string file;
  std::uint64_t limit = 0;  // 0 is none
  std::uint64_t limit_hits = 0;
  std::uint64_t refaulted_bytes = 0;  // evicted and read again
  std::uint64_t thrashed_bytes = 0;   // the part of those that twice the cache would have kept
  // One that is no lower, and must rise too: v1's with swap, or the other of v2's two.
  std::optional<std::uint64_t> second_limit;
  std::optional<std::uint64_t> on_node;  // all the memory that there is
};
FIELDS(MemoryGroup, 5, Label<&T::file>, Label<&T::limit>, Counter<&T::limit_hits>,
       Counter<&T::refaulted_bytes>, Counter<&T::thrashed_bytes>, Label<&T::second_limit>,
       Label<&T::on_node>)

// A job's /dev/shm, in bytes. Only one that is smaller than kAmple is recorded.
struct SharedMemory {
  static constexpr std::uint64_t kAmple = 1 << 30;

  std::uint64_t size = 0;
  std::optional<std::uint64_t> used;
};
FIELDS(SharedMemory, 2, Label<&T::size>, Highest<&T::used>)

struct IoLimit {
  std::string cgroup;
  std::string file;
  bool v2 = false;
  DeviceId disk = 0;
  bool writes = false;
  bool in_bytes = false;  // else in requests
  std::uint64_t per_second = 0;
};
FIELDS(IoLimit, 7, Stored<&T::cgroup>, Stored<&T::file>, Stored<&T::v2>, Stored<&T::disk>,
       Stored<&T::writes>, Stored<&T::in_bytes>, Stored<&T::per_second>)

// A period keeps the last list that was not empty, so a limit that has gone still explains a stall.
void keep_latest_limits(std::vector<IoLimit>& total, const std::vector<IoLimit>& later);

// A process outside the watched jobs that wanted a CPU when we looked.
struct CpuRival {
  std::string name;
  std::string cgroup;
  std::uint64_t sightings = 0;
  std::optional<UserId> user;
  std::optional<std::vector<std::uint32_t>> cpus;  // where it may run
};
FIELDS(CpuRival, 3, Label<&T::name>, Label<&T::cgroup>, PerTick<&T::sightings>, Label<&T::user>,
       Label<&T::cpus>)

// The detail that a process has lost, since its job was over its share of the agent.
struct Thinning {
  std::uint64_t threads = 0;   // of its job, which were not watched
  bool has_lost_work = false;  // since some of those ran, or since waits were dropped
  bool order = false;          // of its waits, which were summed
  bool stacks = false;
  bool series = false;
  bool incidents = false;
};
FIELDS(Thinning, 6, Highest<&T::threads>, Highest<&T::has_lost_work>, Highest<&T::order>,
       Highest<&T::stacks>, Highest<&T::series>, Highest<&T::incidents>)

struct NodeCounters {
  std::map<DeviceId, DiskCounters> disks;
  std::map<IoUserKey, IoUse> io_owners;      // by cgroup
  std::map<IoUserKey, IoUse> io_submitters;  // by process; counted only while a job waits for I/O
  std::map<FileWaitKey, Histogram> file_waits;
  std::map<std::string, CpuQuota> cpu_quotas;  // by cgroup
  std::map<std::string, MemoryGroup> memory_groups;
  std::vector<IoLimit> io_limits;
  std::map<std::uint32_t, Nanos> cpu_busy;
  std::map<Pid, CpuRival> cpu_rivals;
  PacketCounters packets;
  RemoteCounters remote;
  GpuSide gpu;
  RdmaPorts rdma;
  BurstTable bursts;
  std::uint64_t lost_events = 0;
  // These are kept apart, since they cast no doubt on other jobs.
  std::optional<std::uint64_t> lost_over_shares;
  std::optional<std::map<Pid, Thinning>> thinned;
  std::optional<std::uint64_t> skipped_runs;  // of BPF programs, by the kernel
  std::optional<std::map<MountNamespace, SharedMemory>> shared_memory;
  std::optional<Shedding> shedding;

  bool rested(Detail detail) const { return shedding && shedding->rested[detail] > 0; }
};
FIELDS(NodeCounters, 15, TableFromZero<&T::disks>, TableFromZero<&T::io_owners>,
       TableFromZero<&T::io_submitters>, TableFromZero<&T::file_waits>,
       TableWithPast<&T::cpu_quotas>, TableWithPast<&T::memory_groups>,
       AddedBy<&T::io_limits, keep_latest_limits>, TableWithPast<&T::cpu_busy>,
       PerTick<&T::cpu_rivals>, Counter<&T::packets>, Counter<&T::remote>, Counter<&T::gpu>,
       TableWithPast<&T::rdma>, AddedBy<&T::bursts, add_burst_table>, Counter<&T::lost_events>,
       PerTick<&T::lost_over_shares>, PerTick<&T::thinned>, Counter<&T::skipped_runs>,
       PerTick<&T::shared_memory>, PerTick<&T::shedding>)

// What changed between two readings. What fell has been reset: a number then counts as no change,
// and a histogram counts whole.
NodeCounters change_between(const NodeCounters& earlier, const NodeCounters& later);

// Adds the change over a later period, each field as its description says.
void append(NodeCounters& total, const NodeCounters& later);

// The `op` label of a file wait.
std::string_view file_op_name(WaitKind kind);

}  // namespace whystall
