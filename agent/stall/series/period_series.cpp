#include "stall/series/period_series.h"

#include "base/maps.h"
#include "stall/series/fabric_series.h"
#include "stall/series/gpu_series.h"
#include "stall/series/network_series.h"

namespace whystall {
namespace {

void record_disk(const DiskCounters& disk, Nanos now, SeriesStore& store) {
  const std::string owner = "disk " + disk.name;
  store.note_seen(owner, now);
  for (std::size_t i = 0; i < disk.ops.size(); ++i) {
    const BlockOpCounters& op = disk.ops[i];
    if (op.requests == 0 && op.bytes == 0) continue;
    const std::string name(kBlockOpNames[i]);
    const auto add = [&](const Metric& metric, std::uint64_t amount) {
      store.at(metric, {disk.name, name}, owner).value += static_cast<double>(amount);
    };
    add(metric::kBlockRequests, op.requests);
    add(metric::kBlockBytes, op.bytes);
    add(metric::kBlockErrors, op.errors);
    for (const auto& [stage, latencies] : {std::pair{"queue", &op.queue}, {"device", &op.device}}) {
      if (latencies->buckets.empty()) continue;
      store.at(metric::kBlockLatency, {disk.name, name, stage}, owner).histogram += *latencies;
    }
  }
  if (!disk.ever_used && disk.reads_in_flight + disk.writes_in_flight == 0) return;
  store.at(metric::kBlockInFlight, {disk.name, "read"}).value =
      static_cast<double>(disk.reads_in_flight);
  store.at(metric::kBlockInFlight, {disk.name, "write"}).value =
      static_cast<double>(disk.writes_in_flight);
}

bool can_be_seen(const ReasonInfo& reason, const RankPeriod& rank, const Period& period) {
  if (reason.hop == Hop::gpu_transfer && !rank.gpu.has_copy_times()) return false;
  return !reason.needs || period.measured_by(*reason.needs);
}

void record_rank(const std::string& job, const std::string& owner, const RankPeriod& rank,
                 const Period& period, SeriesStore& store) {
  store.at(metric::kTrainerSeconds, {job}, owner).value += rank.ledger.observed;
  store.at(metric::kCheckpointSeconds, {job}, owner).value += rank.checkpointing();
  const std::string number = std::to_string(rank.label);
  store.at(metric::kRankStallSeconds, {job, number}, owner).value += rank.stalled();

  // Every reason gets a series from the start, or rate() would miss its first increase.
  const auto add = [&](Reason reason, Hop hop, double seconds) {
    const std::string hop_name(name_of(hop));
    Series& series = is_checkpoint(reason)
                         ? store.at(metric::kCheckpointHopSeconds, {job, hop_name}, owner)
                         : store.at(metric::kStallSeconds,
                                    {job, hop_name, std::string(info(reason).name)}, owner);
    series.value += seconds;
  };
  for (const ReasonInfo& reason : kReasons) {
    if (can_be_seen(reason, rank, period)) add(reason.reason, reason.hop, 0);
  }
  for (const auto& [blame, seconds] : rank.charges) {
    add(blame.reason, blame.hop, seconds);
    if (is_checkpoint(blame.reason) || blame.source.empty()) continue;
    store.at(metric::kSourceStallSeconds, {job, blame.source}, owner).value += seconds;
  }
}

}  // namespace

void record_node(const Period& period, Nanos now, SeriesStore& store) {
  const NodeCounters& node = period.node;
  store.clear(metric::kBlockInFlight);
  store.clear(metric::kBlockMember);
  for (const auto& [id, disk] : node.disks) {
    record_disk(disk, now, store);
    for (const DeviceId member : disk.members) {
      if (const DiskCounters* known = find_in(node.disks, member))
        store.at(metric::kBlockMember, {disk.name, known->name}).value = 1;
    }
  }
  record_network(period, now, store);
  record_gpus(period, now, store);
  record_fabric(period, now, store);

  for (const auto& [key, use] : node.io_owners) {
    const DiskCounters* disk = find_in(node.disks, key.disk);
    if (!disk) continue;
    const std::string cgroup = use.cgroup.empty() ? "unattributed" : use.cgroup;
    const std::string owner = "cgroup " + cgroup + " on " + disk->name;
    store.note_seen(owner, now);
    store.at(metric::kBlockOwnerBytes, {disk->name, cgroup}, owner).value +=
        static_cast<double>(use.bytes);
  }

  for (const auto& [key, waits] : node.file_waits) {
    const Mount* mount = find_in(period.mounts, key.filesystem);
    if (!mount) continue;
    const std::string owner = "mount " + mount->point;
    store.note_seen(owner, now);
    const Labels labels{mount->point, mount->type, std::string(file_op_name(key.kind))};
    store.at(metric::kFileWait, labels, owner).histogram += waits;
  }

  for (const CollectorStatus& status : period.collectors) {
    store.at(metric::kCollectorUp, {status.name}).value =
        status.state == CollectorState::active ? 1 : 0;
  }
  store.at(metric::kEventsLost, {}).value += static_cast<double>(node.lost_events);
}

void record_jobs(const Period& period, Nanos now, SeriesStore& store) {
  for (const Metric* gauge : {&metric::kWorkloadInfo, &metric::kRankGpu})
    store.clear(*gauge, "");  // the series that takes an overflow has no owner
  for (const auto& [id, job] : period.jobs) {
    const std::string owner = "job " + id;
    store.note_seen(owner, now);
    const Pod& pod = job.identity.pod;
    const Labels names{id, job.identity.hpc_job, pod.namespace_name, pod.name, pod.container};
    store.clear(metric::kWorkloadInfo, owner);  // a pod can come back under another name
    store.at(metric::kWorkloadInfo, names, owner).value = 1;
    for (const auto& [pid, rank] : job.ranks) record_rank(id, owner, rank, period, store);
    record_job_gpus(job, owner, store);
  }
}

void record_verdicts(const std::map<std::string, Verdict>& by_job, SeriesStore& store) {
  store.clear(metric::kVerdict);
  for (const auto& [job, verdict] : by_job) {
    const Labels labels{job, std::string(verdict.cause()),
                        std::string(verdict.reason().value_or(""))};
    store.at(metric::kVerdict, labels).value = 1;
  }
}

void record_own_names(const std::string& host, const std::vector<OwnAddress>& addresses,
                      SeriesStore& store) {
  store.clear(metric::kNodeInfo);
  store.clear(metric::kInterfaceInfo);
  store.at(metric::kNodeInfo, {host}).value = 1;
  for (const OwnAddress& own : addresses)
    store.at(metric::kInterfaceInfo, {own.interface, own.address.text(), own.mac}).value = 1;
}

}  // namespace whystall
