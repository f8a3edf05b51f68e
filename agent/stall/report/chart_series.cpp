#include "stall/report/chart_series.h"

#include "base/maps.h"
#include "stall/fabric/findings.h"

namespace whystall {
namespace {

// These bound the memory and the page of a long recording. A moment is a few pixels of a chart.
constexpr std::size_t kMostLatenciesOfAKind = 64;
constexpr std::size_t kMostMoments = 360;
constexpr std::size_t kMostEvents = 8;               // in one moment
constexpr std::size_t kMostEventsWithFindings = 16;  // so that bursts cannot crowd findings out
// A tick is not exactly a second, so a moment that is this much short of a step is full.
constexpr Nanos kStepTolerance = kSecond / 2;

void keep_longest_waited(Latencies& latencies) {
  std::map<SourceKey, Nanos> waited;
  for (const auto& [key, histogram] : latencies) waited[key] = histogram.sum;
  std::map<SourceKind, std::size_t> kept;
  for (const auto& [key, sum] : largest_first(waited)) {
    if (++kept[key.kind] > kMostLatenciesOfAKind) latencies.erase(key);
  }
}

JobMoment job_moment(const JobPeriod& job) {
  const RankPeriod& rank = job.whole();
  return {.observed = rank.ledger.observed,
          .lost = rank.lost(),
          .stalled = stall_by_hop(rank.charges),
          .saving = rank.checkpointing(),
          .overhead = rank.ledger.of(TimePart::overhead),
          .unexplained = rank.ledger.of(TimePart::unexplained),
          .gpu_idle = {rank.gpu.idle, rank.gpu.measured}};
}

void add_event(Moment& moment, const std::string& text, bool is_finding) {
  if (moment.events.size() < (is_finding ? kMostEventsWithFindings : kMostEvents))
    moment.events[text] = is_finding;
}

void merge(Moment& moment, const Moment& later) {
  moment.span.end = later.span.end;
  moment.unix_end = later.unix_end;
  for (const auto& [id, more] : later.jobs) {
    JobMoment& job = moment.jobs[id];
    job.observed += more.observed;
    job.lost += more.lost;
    add_all(job.stalled, more.stalled);
    job.saving += more.saving;
    job.overhead += more.overhead;
    job.unexplained += more.unexplained;
    job.gpu_idle += more.gpu_idle;
  }
  add_all(moment.gpu_busy, later.gpu_busy);
  add_all(moment.rdma_bytes, later.rdma_bytes);
  for (const auto& [text, is_finding] : later.events) add_event(moment, text, is_finding);
}

}  // namespace

Latencies latencies_in(const Period& period) {
  Latencies found;
  const auto add = [&](SourceKind kind, const std::string& name, std::string_view aspect,
                       const Histogram& histogram) {
    if (!histogram.buckets.empty()) found[{kind, name, std::string(aspect)}] += histogram;
  };
  using enum SourceKind;
  const NodeCounters& node = period.node;
  for (const auto& [key, waits] : node.file_waits)
    add(mount, period.mount_name(key.filesystem), file_op_name(key.kind), waits);
  for (const auto& [key, calls] : node.remote.rpc)
    add(mount, period.mount_name(key.filesystem), "nfs " + key.operation, calls.total);
  for (const auto& [key, requests] : node.remote.fuse)
    add(mount, period.mount_name(key.filesystem), "fuse " + key.operation, requests);
  for (const auto& [id, disk] : node.disks) {
    for (std::size_t op = 0; op < disk.ops.size(); ++op) {
      add(device, disk.name, kBlockOpNames[op], disk.ops[op].device);
      add(device, disk.name, std::string(kBlockOpNames[op]) + " queue", disk.ops[op].queue);
    }
  }
  for (const auto& [id, counters] : node.remote.peers) {
    const std::string name = counters.endpoint.name();
    for (const auto& [kind, histogram] : counters.latencies()) add(peer, name, kind, *histogram);
    if (const auto* probes = find_in(node.remote.probes, id))
      add(peer, name, "probe", probes->answers);
  }
  for (const auto& [key, counters] : node.packets.interfaces) {
    for (std::size_t stage = 0; stage < kStageNames.size(); ++stage)
      add(interface, in_netns(counters.name, key.netns), kStageNames[stage],
          counters.stages[stage]);
  }
  keep_longest_waited(found);
  return found;
}

Moment moment_of(const Period& tick) {
  Moment moment{tick.span, tick.unix_end};
  for (const auto& [id, job] : tick.jobs) moment.jobs[id] = job_moment(job);
  for (const auto& [index, gpu] : tick.node.gpu.devices)
    moment.gpu_busy[index] = {to_seconds(gpu.busy), to_seconds(gpu.sampled)};
  for (const auto& [key, port] : tick.node.rdma)
    moment.rdma_bytes[key] = {static_cast<double>(port.traffic()), to_seconds(port.clock)};
  for (const Finding& finding : fabric_findings(tick.node.rdma))
    add_event(moment, finding.kind + " on " + finding.subject, true);
  for (const auto& [key, bursts] : tick.node.bursts) {
    // Bursts of bytes are normal, so they are not charted as events.
    if (bursts.count == 0 || (key.signal.ends_with("_bytes") && !key.is_dip)) continue;
    add_event(
        moment,
        std::string(key.kind()) + " of " + key.signal + " on " + in_netns(key.device, key.netns),
        false);
  }
  return moment;
}

void ChartSeries::append(Moment moment) {
  if (moments_.empty() || moments_.back().span.length() >= step_ - kStepTolerance) {
    moments_.push_back(std::move(moment));
  } else {
    merge(moments_.back(), moment);
  }
}

void ChartSeries::add(const Period& tick) {
  append(moment_of(tick));
  if (moments_.size() <= kMostMoments) return;
  step_ *= 2;
  for (Moment& moment : std::exchange(moments_, {})) append(std::move(moment));
}

}  // namespace whystall
