#include "support/capture.h"

#include <nlohmann/json.hpp>

// A field that an older capture lacks takes its default.
#define FIELDS NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace whystall {

FIELDS(Histogram, buckets, sum)
FIELDS(Wait, kind, who, detail, count, slept, longest, delay)
FIELDS(Slice, tid, start, end, ran, preempted, waits)
FIELDS(ThreadSample, tid, pid, parent_pid, parent_tid, name, started, exited, forked, exec_count,
       read_chars)
FIELDS(CgroupPaths, cpu, memory, io, unified)
FIELDS(Pod, namespace_name, name, container)
FIELDS(ProcessFacts, command, launch, environment, job_key, cgroups, pod, cpus, holds_gpu)
FIELDS(Mount, point, type, disk)
FIELDS(BlockOpCounters, requests, bytes, errors, queue, device)
FIELDS(DiskCounters, name, ever_used, busy, reads_in_flight, writes_in_flight, ops, members)
FIELDS(IoUserKey, disk, id)
FIELDS(IoUse, name, cgroup, requests, bytes)
FIELDS(FileWaitKey, filesystem, kind)
FIELDS(CpuQuota, file, v2, quota_us, period_us, periods, throttled_periods, throttled)
FIELDS(MemoryGroup, file, limit, limit_hits, refaulted_bytes, thrashed_bytes)
FIELDS(IoLimit, cgroup, file, v2, disk, writes, in_bytes, per_second)
FIELDS(CpuRival, name, cgroup, sightings)
FIELDS(InterfaceKey, netns, index)
FIELDS(InterfaceCounters, name, is_hardware, stages)
FIELDS(DropKey, netns, interface, reason)
FIELDS(PacketCounters, interfaces, drops, retransmits)
FIELDS(Endpoint, address, port, netns)
FIELDS(Delay, total, packets)
FIELDS(Peak, value)
FIELDS(PeerCounters, endpoint, waited, bytes_received, bytes_sent, gaps, retransmits, pauses, lulls,
       held_sending, held_receiving, connect, round_trip, first_byte, lowest_rtt, silence)
FIELDS(FlowKey, owner, peer)
FIELDS(ProbeCounters, sent, answers, jitter, obstacle)
FIELDS(RpcKey, filesystem, peer, operation)
FIELDS(RpcCounters, server, backlog, round_trip, total)
FIELDS(FuseKey, filesystem, operation)
FIELDS(RemoteCounters, peers, flows, probes, rpc, fuse, fuse_daemons)
FIELDS(NodeCounters, disks, io_owners, io_submitters, file_waits, cpu_quotas, memory_groups,
       io_limits, cpu_busy, cpu_rivals, packets, remote, lost_events)
FIELDS(CollectorStatus, name, state, reason, remedy)
FIELDS(Frame, time, unix_time, threads, slices, unfinished, processes, mounts, node, collectors)
FIELDS(Capture, frames, report)

std::string encode_capture(const Capture& capture) { return nlohmann::json(capture).dump() + "\n"; }

Capture decode_capture(const std::string& text) { return nlohmann::json::parse(text); }

}  // namespace whystall
