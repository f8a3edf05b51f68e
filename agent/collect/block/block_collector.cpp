#include "collect/block/block_collector.h"

#include "base/maps.h"
#include "collect/bpf/maps.h"
#include "whystall/block.h"

#include "base/text.h"
#include "block.skel.h"

namespace whystall {
namespace {

static_assert(kBlockOpNames.size() == WS_OP_COUNT && kBlockRead == WS_OP_READ &&
              kBlockWrite == WS_OP_WRITE);

// Before Linux 6.11 these flags were macros, which BTF does not record.
constexpr std::uint32_t kOldFlushSequenceBit = 4;
constexpr std::uint32_t kOldIoStatBit = 13;

// The hook that stamps requests costs something on every disk. It stays attached for this long
// after a request last needed it, so that a disk that is used in fits is still timed.
constexpr Nanos kKeepStamping = 600 * kSecond;

void add_shard(const ws_block_stats& shard, BlockOpCounters& op) {
  op.requests += shard.completions + static_cast<std::uint64_t>(shard.other_requests);
  op.bytes += shard.bytes;
  op.errors += shard.errors;
  op.queue += Histogram::from_kernel(shard.queue);
  op.device += Histogram::from_kernel(shard.device);
}

void add_open_run(const ws_block_key& key, const ws_block_stats& shard, IoUsers::Users& owners) {
  const ws_owner_run& run = shard.run;
  if (shard.completions <= run.settled_completions || shard.bytes <= run.settled_bytes) return;
  IoUse& use = owners[{key.disk, run.cgroup_id}];
  use.requests += shard.completions - run.settled_completions;
  use.bytes += shard.bytes - run.settled_bytes;
}

}  // namespace

struct BlockCollector::Programs {
  Skeleton<block_bpf> bpf;
  SparseMap<ws_block_key, ws_block_stats> stats{bpf->maps.stats, bpf->bss->entries_added};
};

StartedCollector start_block(CollectorSetup& setup) {
  const Result<KernelTypes>& kernel = setup.kernel();
  if (!kernel) return Failure(kernel.error());
  auto bpf = load_skeleton<block_bpf>([&](block_bpf& opened) {
    opened.rodata->flag_in_flush_sequence =
        1U << kernel->enumerator("__RQF_FLUSH_SEQ").value_or(kOldFlushSequenceBit);
    opened.rodata->flag_accounted = 1U
                                    << kernel->enumerator("__RQF_IO_STAT").value_or(kOldIoStatBit);
  });
  if (!bpf) return Failure(bpf.error());
  std::unique_ptr<BlockCollector> collector(
      new BlockCollector(std::make_unique<BlockCollector::Programs>(std::move(*bpf)),
                         setup.settings.directories, setup.cgroups));
  return collector->attach().map([&] { return std::move(collector); });
}

BlockCollector::BlockCollector(std::unique_ptr<Programs> programs, HostDirectories directories,
                               const CgroupLayout& cgroups)
    : programs_(std::move(programs)),
      directories_(std::move(directories)),
      cgroups_(cgroups),
      disks_(directories_),
      latencies_({programs_->bpf->maps.series, programs_->bpf->bss->series_heads}),
      owners_(programs_->bpf->maps.owners, programs_->bpf->bss->entries_added),
      submitters_(programs_->bpf->maps.submitters, programs_->bpf->bss->entries_added),
      completion_hooks_({programs_->bpf->progs.count_completion}),
      stamp_hooks_({programs_->bpf->progs.stamp_issue}),
      submitter_hooks_({programs_->bpf->progs.count_submitter}),
      stacked_hooks_(
          {programs_->bpf->progs.time_stacked_bio, programs_->bpf->progs.stamp_stacked_bio}) {}

BlockCollector::~BlockCollector() = default;

Result<> BlockCollector::collect(Frame& frame) {
  const Nanos now = frame.time;
  NodeCounters& into = frame.node;
  into.lost_events += programs_->bpf->bss->lost_events;
  return read_disks(now, into).and_then([&] { return read_users(now, into); }).and_then([&] {
    return read_spikes(into);
  });
}

Result<> BlockCollector::read_spikes(NodeCounters& into) {
  const auto name_of_disk = [&](DeviceId id) {
    const DeviceId* reached = find_in(nvme_paths_, id);
    const DiskCounters* disk = find_in(into.disks, reached ? *reached : id);
    return disk ? disk->name : std::string();
  };
  return latencies_.read(name_of_disk, into.bursts);
}

Result<> BlockCollector::read_disks(Nanos now, NodeCounters& into) {
  into.disks = disks_.read(now);
  nvme_paths_.clear();
  std::uint64_t unstamped = 0;
  auto outcome = programs_->stats.prune([&](const ws_block_key& key, const ws_block_stats& shard) {
    auto disk = into.disks.find(key.disk);
    if (const std::string reached = nvme_namespace_of(name_in(shard.name)); !reached.empty()) {
      disk = std::ranges::find(into.disks, reached,
                               [](const auto& entry) { return entry.second.name; });
      if (disk != into.disks.end()) nvme_paths_[key.disk] = disk->first;
    }
    if (disk == into.disks.end()) return false;
    add_shard(shard, disk->second.ops.at(key.op));
    add_open_run(key, shard, into.io_owners);
    unstamped += shard.unstamped;
    return true;
  });
  if (!outcome) return outcome;
  const bool has_missed = plan_.resting[Detail::disks] || std::exchange(has_resumed_, false);
  totals_.fill_in(disks_.completed(), has_missed, into.disks);

  has_stacked_ = std::ranges::any_of(
      into.disks, [](const auto& entry) { return !entry.second.members.empty(); });
  if (std::exchange(unstamped_, unstamped) < unstamped) stamps_until_ = now + kKeepStamping;
  return attach();
}

Result<> BlockCollector::attach() {
  const bool watches = !plan_.resting[Detail::disks];
  const bool stamps = monotonic_now() < stamps_until_;
  return completion_hooks_.set_attached(watches)
      .and_then([&] { return stacked_hooks_.set_attached(watches && has_stacked_); })
      .and_then([&] { return stamp_hooks_.set_attached(watches && stamps); })
      .and_then([&] { return submitter_hooks_.set_attached(watches && plan_.traces_io); });
}

Result<> BlockCollector::follow(const HookPlan& plan) {
  if (std::exchange(plan_, plan).resting[Detail::disks] && !plan.resting[Detail::disks]) {
    has_resumed_ = true;
    programs_->bpf->bss->stamps_valid_from_ns = static_cast<__u64>(monotonic_now());
  }
  return attach();
}

Result<> BlockCollector::read_users(Nanos now, NodeCounters& into) {
  std::optional<std::map<std::uint64_t, std::string>> cgroups;  // at most one walk in a tick
  auto owners = owners_.read(std::move(into.io_owners), now, [&](std::uint64_t id) {
    if (!cgroups_.io) return std::string();
    if (!cgroups) cgroups = cgroups_.io->cgroups_by_id();
    return value_in(*cgroups, id);
  });
  if (!owners) return Failure(owners.error());
  into.io_owners.clear();
  for (const auto& [key, use] : *owners) {
    const DeviceId* reached = find_in(nvme_paths_, key.disk);
    IoUse& total = into.io_owners[{reached ? *reached : key.disk, key.id}];
    total = {use.name, use.cgroup, total.requests + use.requests, total.bytes + use.bytes};
  }

  auto submitters = submitters_.read({}, now, [&](std::uint64_t pid) {
    return cgroups_.most_specific(static_cast<Pid>(pid), directories_);
  });
  if (!submitters) return Failure(submitters.error());
  into.io_submitters = std::move(*submitters);
  return {};
}

}  // namespace whystall
