#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// With p99 this many times p80, rare slow reads do the harm, and that calls for other advice.
constexpr double kLongTail = 8;

// A shorter time in a disk's queue is not worth quoting.
constexpr double kNoticeableSeconds = 1e-6;

class StorageExplainer : public ExplainerBase {
 public:
  StorageExplainer(const RankContext& context, const Blame& blame, Cause& cause)
      : ExplainerBase(context, blame, cause),
        ledger_(context.rank.ledger),
        source_(describe_source(context, blame.disk, blame.filesystem)),
        writes_(is_checkpoint(blame.reason) || mostly_writes()),
        disk_(weigh_disk(context, blame.disk, writes_)) {}

  void slow_device() {
    say("{} is too slow for this job: each {} waits {}", source_, operation(),
        format_seconds(disk_.wait_seconds));
    say_device_state();
    say_slowest_member();
    say_competing_writes();
    if (say_long_tail()) {
      cause_.advice = {
          fmt::format("check {} for errors, throttling or garbage collection", blame_.subject)};
    } else {
      cause_.advice = {"read the data in fewer, larger pieces"};
    }
  }

  void noisy_neighbour() {
    say("{} shares {} with this job", disk_.neighbour.empty() ? "another user" : disk_.neighbour,
        source_);
    say("{} of the device's work is for others", format_percent(disk_.foreign_load));
    say_device_state();
    cause_.advice = {fmt::format("stop {}, limit its I/O on {}, or move one of the two elsewhere",
                                 disk_.neighbour.empty() ? "the other user" : disk_.neighbour,
                                 blame_.subject)};
  }

  void slow_filesystem() {
    say("{} is slow: each {} waits {}", source_, operation(),
        format_seconds(mean_wait([](State state) { return state != State::metadata; })));
    say("{}",
        context_.nearby.remote.fuse_daemons.contains(blame_.filesystem) &&
                value_in(context_.period.mounts, blame_.filesystem).is_fuse()
            ? "that time is in its daemon, and not in waits for the daemon's TCP connections"
            : "it has no local device, so the time is in its client, its network or its servers");
    say_split_by_hop();
    say_long_tail();
    cause_.advice = {"show these latencies to whoever runs " + blame_.subject};
  }

  void rdma() {
    say("{} runs over RDMA, and each {} waits {}", source_, operation(),
        format_seconds(mean_wait([](State state) { return state != State::metadata; })));
    const FabricEvidence fabric = say_fabric();
    if (fabric.may_be_another_port)
      say("other ports are well, and it is not known which the mount uses");
    cause_.advice = {fabric.trouble ? fabric.trouble->advice
                                    : "look at the counters of " + blame_.subject};
  }

  void slow_metadata() {
    const auto is_metadata = [](State state) { return state == State::metadata; };
    say("opening, listing and checking files on {} is slow: each call waits {}", source_,
        format_seconds(mean_wait(is_metadata)));
    say("the job waits for {:.0f} such calls a second",
        ratio(total_here(ledger_.file_wait_counts, is_metadata), ledger_.observed));
    say_split_by_hop();
    cause_.advice = {
        "pack small files into large shards (tar, LMDB, Parquet), keep files open between "
        "samples, or lengthen the mount's attribute and entry caching"};
  }

  void unresponsive() {
    if (blame_.peer != 0) return explain_silent_server(context_, blame_, cause_);
    say("{} is not answering: one request has waited at least {}", source_,
        format_seconds(ledger_.longest_file_wait));
    if (disk_.counters) {
      say("{} in flight on the device",
          format_count(disk_.counters->reads_in_flight + disk_.counters->writes_in_flight,
                       "request"));
    }
    cause_.advice = {
        fmt::format("check the {} behind {}, and the kernel log (dmesg)",
                    blame_.disk != 0 ? "device" : "server or FUSE daemon",
                    blame_.subject.empty() ? "the files that the job maps" : blame_.subject)};
  }

  void io_limit() {
    if (!disk_.limit) {
      say("an I/O limit of cgroup {} held requests to {}", blame_.subject, source_);
      cause_.advice = {"the limit has changed since: diagnose again"};
      return;
    }
    const IoLimit& limit = *disk_.limit;
    say("this job's own limit of {} on {}", describe_limit(limit, limit.per_second), source_);
    say("each {} takes {}: {} held by the limit, {} in the device", operation(),
        format_seconds(disk_.wait_seconds),
        format_seconds(std::max(disk_.wait_seconds - disk_.device_seconds, 0.0)),
        format_seconds(disk_.device_seconds));
    cause_.advice = {"raise the limit; a faster disk will not help"};
  }

  void slow_write() {
    const std::string time = format_percent(share(cause_.seconds, ledger_.observed));
    if (blame_.filesystem != 0 || blame_.disk != 0) {
      say("the trainer spends {} of its time writing and syncing to {}", time, source_);
    } else if (blame_.peer != 0) {
      say("the trainer spends {} of its time sending checkpoints to {}", time, blame_.subject);
    } else {
      say("the trainer spends {} of its time saving, most of it {}", time,
          blame_.hop == Hop::ingest ? "on a CPU, copying and serialising"
                                    : "in waits with no name");
    }
    say_device_state();
    say_fabric();
    cause_.advice = {"save to faster storage, or save less"};
    if (disk_.held_share > 0)
      say("the job is at its limit of {}", describe_limit(*disk_.limit, disk_.limit->per_second));
    say_split_by_hop();
  }

 private:
  template <typename Match>
  double total_here(const TimeByState& by_state, Match match) const {
    return total_where(by_state, [&](const Activity& activity) {
      return activity.is_on_file() && activity.filesystem == blame_.filesystem &&
             match(activity.state);
    });
  }

  template <typename Match>
  double mean_wait(Match match) const {
    return ratio(total_here(ledger_.work, match), total_here(ledger_.file_wait_counts, match));
  }

  bool mostly_writes() const {
    return total_here(ledger_.stall, [](State state) { return state == State::write; }) >
           total_here(ledger_.stall, [](State state) { return state != State::write; });
  }

  std::string_view operation() const { return writes_ ? "write" : "read"; }

  void say_device_state() {
    if (!disk_.counters) return;
    const BlockOpCounters& op = disk_.counters->ops[writes_ ? kBlockWrite : kBlockRead];
    if (op.requests == 0) return;
    say("{} is {} busy with {:.0f} {}s and {} a second; each takes {} in the device{}",
        disk_.counters->name, format_percent(disk_.busy), ratio(op.requests, context_.seconds()),
        operation(), format_bytes(ratio(op.bytes, context_.seconds())),
        format_seconds(op.device.mean()),
        op.queue.mean() >= kNoticeableSeconds
            ? " and " + format_seconds(op.queue.mean()) + " in its queue"
            : "");
  }

  // The kernel's own threads write back, and on cgroup v1 they do it for no cgroup.
  void say_competing_writes() {
    if (!disk_.counters || writes_) return;
    const std::uint64_t written = disk_.counters->ops[kBlockWrite].bytes;
    if (written <= disk_.counters->ops[kBlockRead].bytes) return;
    say("it also writes {} a second, which may be a neighbour's writeback and the real cause",
        format_bytes(ratio(written, context_.seconds())));
  }

  void say_split_by_hop() {
    (blame_.peer != 0 ? explain_split_by_hop : explain_parallel_mount)(context_, blame_, cause_);
  }

  FabricEvidence say_fabric() {
    FabricEvidence fabric = weigh_fabric(context_, blame_.filesystem);
    if (fabric.trouble) say("{}", fabric.trouble->evidence);
    return fabric;
  }

  void say_slowest_member() {
    if (!disk_.counters) return;
    std::map<std::string, double> latencies;
    for (const DeviceId id : disk_.counters->members) {
      const DiskCounters* member = find_in(context_.period.node.disks, id);
      const std::size_t op = writes_ ? kBlockWrite : kBlockRead;
      if (member && member->ops[op].requests > 0)
        latencies[member->name] = member->ops[op].queue.mean() + member->ops[op].device.mean();
    }
    if (latencies.empty()) return;
    const auto [name, seconds] = largest_first(latencies)[0];
    say("of the disks under it, {} is the slowest, at {}", name, format_seconds(seconds));
  }

  // One read may sleep several times, mostly briefly, so the slow sleeps must be really rare.
  bool say_long_tail() {
    constexpr double kMost = 0.8;
    const Histogram reads = value_in(ledger_.reads, blame_.filesystem);
    const double tail = reads.quantile(0.99);
    if (tail <= kLongTail * reads.quantile(kMost)) return false;
    say("a few slow reads do the harm: half take under {}, but 1% take {} or more",
        format_seconds(reads.quantile(0.5)), format_seconds(tail));
    return true;
  }

  const Ledger& ledger_;
  std::string source_;
  bool writes_;
  DiskEvidence disk_;
};

}  // namespace

void explain_storage(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::storage>(blame.reason, StorageExplainer(context, blame, cause));
}

}  // namespace whystall
