// The stored fields of each type, in order. This is the format: add at the end of a list, raise
// kFormatVersion when you do, and never move or remove one. docs/recordings.md has the encoding.
#pragma once

#include <concepts>
#include <tuple>
#include <type_traits>

#include "frame/frame.h"
#include "store/messages.h"

namespace whystall {

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in them
#define FIELDS(Type, ...)                               \
  template <typename V>                                 \
    requires std::same_as<std::remove_const_t<V>, Type> \
  auto fields_of(V& v) {                                \
    return std::tie(__VA_ARGS__);                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

FIELDS(Histogram, v.buckets, v.sum)
FIELDS(Wait, v.kind, v.who, v.detail, v.count, v.slept, v.longest, v.delay)
FIELDS(Slice, v.tid, v.start, v.end, v.ran, v.preempted, v.waits)
FIELDS(ThreadSample, v.tid, v.pid, v.parent_pid, v.parent_tid, v.name, v.started, v.exited,
       v.forked, v.exec_count, v.read_chars)
FIELDS(CgroupPaths, v.cpu, v.memory, v.io, v.unified)
FIELDS(Pod, v.namespace_name, v.name, v.container)
FIELDS(ProcessFacts, v.command, v.launch, v.environment, v.job_key, v.cgroups, v.pod, v.cpus,
       v.holds_gpu)
FIELDS(Mount, v.point, v.type, v.disk, v.over_rdma)
FIELDS(BlockOpCounters, v.requests, v.bytes, v.errors, v.queue, v.device)
FIELDS(DiskCounters, v.name, v.ever_used, v.busy, v.reads_in_flight, v.writes_in_flight, v.ops,
       v.members)
FIELDS(IoUserKey, v.disk, v.id)
FIELDS(IoUse, v.name, v.cgroup, v.requests, v.bytes)
FIELDS(FileWaitKey, v.filesystem, v.kind)
FIELDS(CpuQuota, v.file, v.v2, v.quota_us, v.period_us, v.periods, v.throttled_periods, v.throttled)
FIELDS(MemoryGroup, v.file, v.limit, v.limit_hits, v.refaulted_bytes, v.thrashed_bytes)
FIELDS(IoLimit, v.cgroup, v.file, v.v2, v.disk, v.writes, v.in_bytes, v.per_second)
FIELDS(CpuRival, v.name, v.cgroup, v.sightings)
FIELDS(InterfaceKey, v.netns, v.index)
FIELDS(InterfaceCounters, v.name, v.is_hardware, v.stages)
FIELDS(DropKey, v.netns, v.interface, v.reason)
FIELDS(PacketCounters, v.interfaces, v.drops, v.retransmits)
FIELDS(Endpoint, v.address, v.port, v.netns)
FIELDS(Delay, v.total, v.packets)
FIELDS(Peak, v.value)
FIELDS(PeerCounters, v.endpoint, v.waited, v.bytes_received, v.bytes_sent, v.gaps, v.retransmits,
       v.pauses, v.lulls, v.held_sending, v.held_receiving, v.connect, v.round_trip, v.first_byte,
       v.lowest_rtt, v.silence)
FIELDS(FlowKey, v.owner, v.peer)
FIELDS(ProbeCounters, v.sent, v.answers, v.jitter, v.obstacle)
FIELDS(RpcKey, v.filesystem, v.peer, v.operation)
FIELDS(RpcCounters, v.server, v.backlog, v.round_trip, v.total)
FIELDS(FuseKey, v.filesystem, v.operation)
FIELDS(RemoteCounters, v.peers, v.flows, v.probes, v.rpc, v.fuse, v.fuse_daemons)
FIELDS(Count, v.total, v.rise)
FIELDS(Counts, v.named)
FIELDS(BusySample, v.start, v.end, v.busy)
FIELDS(PcieLink, v.generation, v.width)
FIELDS(GpuCounters, v.uuid, v.model, v.sampled, v.busy, v.processes, v.link, v.best_link,
       v.pcie_bytes, v.pcie_errors, v.throttled)
FIELDS(Calls, v.count, v.bytes)
FIELDS(CudaCounters, v.pid, v.copies, v.collectives, v.file_reads, v.syncs, v.serial_bytes,
       v.staged_bytes, v.awaited_bytes, v.copying, v.copying_drained, v.syncing, v.reading_files)
FIELDS(CudaProbes, v.libraries, v.see_copies, v.timed, v.obstacle)
FIELDS(GpuSide, v.devices, v.calls, v.probes)
FIELDS(RdmaPortKey, v.device, v.port)
FIELDS(RdmaSample, v.start, v.end, v.bytes, v.events)
FIELDS(RdmaPort, v.state, v.link_layer, v.interface, v.line_rate, v.clock, v.sample_period, v.bytes,
       v.events, v.saturated)
FIELDS(BurstKey, v.device, v.netns, v.signal, v.is_dip)
FIELDS(Bursts, v.count, v.total, v.longest, v.peak, v.usual)
FIELDS(NodeCounters, v.disks, v.io_owners, v.io_submitters, v.file_waits, v.cpu_quotas,
       v.memory_groups, v.io_limits, v.cpu_busy, v.cpu_rivals, v.packets, v.remote, v.gpu, v.rdma,
       v.bursts, v.lost_events)
FIELDS(CollectorStatus, v.name, v.state, v.reason, v.remedy)

FIELDS(Responder, v.address, v.last, v.mean, v.best, v.worst, v.stddev)
FIELDS(PathHop, v.address, v.last, v.mean, v.best, v.worst, v.stddev, v.ttl, v.sent, v.loss_ratio,
       v.flows_losing, v.refusal, v.others)
FIELDS(Path, v.flows, v.hops, v.reached)
FIELDS(Losses, v.sent, v.lost)
FIELDS(RateCheck, v.address, v.usual, v.usual_seconds, v.fast, v.fast_seconds, v.answered)
FIELDS(ProtocolCheck, v.protocol, v.losses, v.flows)
FIELDS(FlowMove, v.flow, v.ttl, v.before, v.after, v.when)
FIELDS(PathFinding, v.kind, v.severity, v.from, v.to, v.text, v.advice, v.placed, v.loss_ratio,
       v.added_seconds)
FIELDS(PathJudgement, v.findings, v.notes)
FIELDS(PathReport, v.tool, v.source, v.target, v.protocol, v.port, v.tos, v.size,
       v.unix_start_seconds, v.seconds, v.names, v.paths, v.rate_checks, v.protocol_checks, v.moves,
       v.judgement)
FIELDS(PeerTrace, v.peer, v.path, v.obstacle)

FIELDS(Span, v.start, v.end)
FIELDS(Spell, v.span, v.unix_start, v.job, v.lost_seconds, v.cause, v.reason, v.subject, v.text)
FIELDS(RecordingHeader, v.host, v.version, v.threshold, v.focus, v.selected, v.spell)
FIELDS(Selection, v.pids, v.jobs, v.cgroups)
FIELDS(Request, v.own_pid, v.selection, v.last, v.may_probe, v.may_trace_cuda)
FIELDS(Error, v.kind, v.what, v.remedy)
FIELDS(SummaryRequest, v.job)
FIELDS(JobIdentity, v.id, v.hpc_job, v.pod)
FIELDS(RankTotals, v.observed, v.stalled, v.checkpointing, v.lost)
FIELDS(Cause, v.reason, v.subject, v.seconds, v.share, v.evidence, v.advice)
FIELDS(JobSummary, v.identity, v.command, v.host, v.unix_span, v.ranks, v.worst_rank, v.totals,
       v.hops, v.gpu_seconds, v.gpu_lost_seconds, v.is_healthy, v.causes)

#undef FIELDS

// A frame is stored in two parts: what is much the same as in the frame before, and what is new.
auto state_of(auto& frame) {
  return std::tie(frame.time, frame.unix_time, frame.threads, frame.node, frame.collectors);
}

auto news_of(auto& frame) {
  return std::tie(frame.slices, frame.unfinished, frame.processes, frame.mounts, frame.gpu_activity,
                  frame.rdma_samples);
}

// Enumerators are stored by number, so they too are only ever added at the end.
constexpr bool is_known(WaitKind value) { return value <= WaitKind::other; }
constexpr bool is_known(Launch value) { return value <= Launch::forkserver; }
constexpr bool is_known(CollectorState value) { return value <= CollectorState::failed; }
constexpr bool is_known(Protocol value) { return value <= Protocol::tcp; }
constexpr bool is_known(Severity value) { return value <= Severity::critical; }
constexpr bool is_known(PathProblem value) { return value <= PathProblem::silent_hop; }
constexpr bool is_known(Hop value) { return value <= Hop::unattributed; }
constexpr bool is_known(Reason value) { return value <= Reason::unknown; }
constexpr bool is_known(ErrorKind value) {
  return value >= ErrorKind::failed && value <= ErrorKind::unsupported;
}

}  // namespace whystall
