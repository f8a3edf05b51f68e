// The metrics of the agent.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace whystall {

enum class MetricKind : std::uint8_t { counter, gauge, histogram };

struct Metric {
  std::string_view name;
  MetricKind kind;
  std::string_view labels;  // separated by spaces
  std::string_view help;
  std::size_t max_series = 2048;
};

namespace metric {

using enum MetricKind;

inline constexpr Metric kTrainerSeconds{"whystall_trainer_seconds_total", counter, "workload",
                                        "Time for which trainers were watched, summed over ranks."};
inline constexpr Metric kStallSeconds{"whystall_stall_seconds_total", counter,
                                      "workload hop reason",
                                      "Time that trainers waited for input, summed over ranks."};
inline constexpr Metric kRankStallSeconds{"whystall_rank_stall_seconds_total", counter,
                                          "workload rank", "Time that one rank waited for input."};
inline constexpr Metric kSourceStallSeconds{
    "whystall_source_stall_seconds_total", counter, "workload source",
    "Stalled time by the device, mount or server waited for, summed over ranks."};
inline constexpr Metric kCheckpointSeconds{
    "whystall_checkpoint_seconds_total", counter, "workload",
    "Time that trainers waited for their own writes and syncs, summed over ranks."};
inline constexpr Metric kCheckpointHopSeconds{"whystall_checkpoint_hop_seconds_total", counter,
                                              "workload hop",
                                              "The same time, by the hop that it was spent at."};
inline constexpr Metric kJobGpuSeconds{
    "whystall_workload_gpu_seconds_total", counter, "workload",
    "Time for which a job's GPUs were measured, summed over them."};
inline constexpr Metric kGpuLostSeconds{
    "whystall_gpu_lost_seconds_total", counter, "workload",
    "Of that, the time lost waiting for input or for checkpoints."};
inline constexpr Metric kGpuHopLostSeconds{"whystall_gpu_hop_lost_seconds_total", counter,
                                           "workload hop",
                                           "The same loss by hop, with checkpoints as one."};
inline constexpr Metric kGpuOtherIdleSeconds{
    "whystall_gpu_other_idle_seconds_total", counter, "workload",
    "Time that a job's GPUs were idle for any other reason."};
inline constexpr Metric kRankGpu{"whystall_rank_gpu_info", gauge, "workload rank gpu",
                                 "1 for each GPU that a rank uses."};
inline constexpr Metric kCudaCalls{"whystall_cuda_calls_total", counter, "workload rank call",
                                   "Copies, syncs and cuFile reads that a rank asked for."};
inline constexpr Metric kCudaBytes{"whystall_cuda_bytes_total", counter, "workload rank call",
                                   "Bytes in those calls."};
inline constexpr Metric kCudaSeconds{
    "whystall_cuda_seconds_total", counter, "workload rank call",
    "Time in those calls, which includes waits for earlier kernels."};
inline constexpr Metric kNcclCalls{"whystall_nccl_calls_total", counter, "workload rank op",
                                   "NCCL operations that a rank queued."};
inline constexpr Metric kNcclBytes{"whystall_nccl_bytes_total", counter, "workload rank op",
                                   "Their counts, times the size of their elements."};
inline constexpr Metric kVerdict{"whystall_verdict", gauge, "workload cause reason",
                                 "1 for the current verdict."};
inline constexpr Metric kWorkloadInfo{"whystall_workload_info", gauge,
                                      "workload hpc_job namespace pod container",
                                      "1 for each job, with its scheduler's names for it."};
inline constexpr Metric kBlockLatency{
    "whystall_block_latency_seconds", histogram, "device op stage",
    "Time that block requests spent in the queue and in the device."};
inline constexpr Metric kBlockRequests{"whystall_block_requests_total", counter, "device op",
                                       "Block requests completed."};
inline constexpr Metric kBlockBytes{"whystall_block_bytes_total", counter, "device op",
                                    "Bytes in completed block requests."};
inline constexpr Metric kBlockErrors{"whystall_block_errors_total", counter, "device op",
                                     "Block requests that failed."};
inline constexpr Metric kBlockInFlight{
    "whystall_block_in_flight_requests", gauge, "device op",
    "Reads and writes issued to the device and not yet completed."};
inline constexpr Metric kBlockOwnerBytes{
    "whystall_block_owner_bytes_total", counter, "device cgroup",
    "Bytes read and written, by the cgroup that the kernel charged."};
inline constexpr Metric kBlockMember{
    "whystall_block_member_info", gauge, "device member",
    "1 for each disk that a device-mapper or md device is stacked on."};
inline constexpr Metric kFileWait{
    "whystall_fs_wait_seconds", histogram, "mountpoint fstype op",
    "Sleeps of watched threads on files, whether or not they stalled a trainer."};
inline constexpr Metric kNetLatency{
    "whystall_net_latency_seconds", histogram, "interface stage netns",
    "Time that packets spent in each stage of this host's network stack.", 640};
inline constexpr Metric kNetDrops{
    "whystall_net_drops_total", counter, "interface reason netns",
    "IP packets that the kernel dropped, by its own name for the reason."};
inline constexpr Metric kNetRetransmits{"whystall_net_retransmitted_segments_total", counter,
                                        "netns", "TCP segments that were sent again."};
inline constexpr Metric kPeerLatency{
    "whystall_peer_latency_seconds", histogram, "peer stage netns",
    "Time until a watched job's peer answered a SYN, data, a request or a probe.", 512};
inline constexpr Metric kPeerWait{
    "whystall_peer_wait_seconds_total", counter, "peer phase netns",
    "Time that connections to a peer waited, by what they waited for."};
inline constexpr Metric kPeerBytes{"whystall_peer_bytes_total", counter, "peer direction netns",
                                   "Bytes of TCP data exchanged with a peer."};
inline constexpr Metric kPeerProbes{"whystall_peer_probes_total", counter, "peer netns",
                                    "Probes sent to a peer."};
inline constexpr Metric kNfsLatency{
    "whystall_nfs_latency_seconds", histogram, "mountpoint server op stage",
    "Time that NFS calls took before they were sent, until the reply, and in all.", 768};
inline constexpr Metric kFuseLatency{"whystall_fuse_latency_seconds", histogram, "mountpoint op",
                                     "Time that FUSE requests took.", 512};
inline constexpr Metric kGpuInfo{"whystall_gpu_info", gauge, "gpu uuid model", "1 for each GPU."};
inline constexpr Metric kGpuSeconds{"whystall_gpu_seconds_total", counter, "gpu state",
                                    "Time that a GPU was busy with any kernel, or idle."};
inline constexpr Metric kGpuPcieBytes{"whystall_gpu_pcie_bytes_total", counter, "gpu direction",
                                      "Bytes that a GPU sent and received over PCIe."};
inline constexpr Metric kGpuPcieReplays{"whystall_gpu_pcie_replays_total", counter, "gpu",
                                        "PCIe packets that had to be sent again."};
inline constexpr Metric kGpuLinkGeneration{
    "whystall_gpu_pcie_generation", gauge, "gpu link",
    "The generation of a GPU's current link, and of the best that it can have."};
inline constexpr Metric kGpuLinkWidth{"whystall_gpu_pcie_lanes", gauge, "gpu link",
                                      "The width of those links."};
inline constexpr Metric kGpuThrottled{"whystall_gpu_throttled_seconds_total", counter, "gpu reason",
                                      "Time that a GPU's clock was held down."};
inline constexpr Metric kRdmaPortInfo{"whystall_rdma_port_info", gauge,
                                      "device port state link_layer interface",
                                      "1 for each RDMA port."};
inline constexpr Metric kRdmaLineRate{"whystall_rdma_line_bytes_per_second", gauge, "device port",
                                      "A port's line rate."};
inline constexpr Metric kRdmaBytes{"whystall_rdma_bytes_total", counter, "device port direction",
                                   "Bytes of RDMA traffic."};
inline constexpr Metric kRdmaEvents{"whystall_rdma_events_total", counter, "device port counter",
                                    "Each of the driver's other counters, under its own name.",
                                    4096};
inline constexpr Metric kRdmaSaturated{"whystall_rdma_counter_saturated", gauge,
                                       "device port counter",
                                       "1 for a counter that is stuck at its maximum."};
inline constexpr Metric kRdmaSamplePeriod{"whystall_rdma_sample_period_seconds", gauge,
                                          "device port", "How often the fast counters are read."};
inline constexpr Metric kRdmaFinding{"whystall_rdma_finding", gauge, "device port kind severity",
                                     "1 for each finding about a port over the verdict window."};
inline constexpr Metric kRdmaBandwidthDrop{
    "whystall_rdma_bandwidth_drop_ratio", gauge, "device port kind",
    "By how much bandwidth fell while that trouble went on."};
inline constexpr Metric kBursts{"whystall_bursts_total", counter, "device signal kind netns",
                                "Bursts and dips in a fast series.", 512};
inline constexpr Metric kBurstSeconds{"whystall_burst_seconds_total", counter,
                                      "device signal kind netns", "Their lengths, added up.", 512};
inline constexpr Metric kBurstLongest{"whystall_burst_longest_seconds", gauge,
                                      "device signal kind netns", "The longest of the last minute.",
                                      512};
inline constexpr Metric kBurstPeakRate{
    "whystall_burst_peak_per_second", gauge, "device signal kind netns",
    "The highest rate in a burst, or the lowest in a dip, of the last minute.", 512};
inline constexpr Metric kBurstPeakLatency{
    "whystall_burst_peak_latency_seconds", gauge, "device signal kind netns",
    "The highest latency in a disk's bursts of the last minute.", 512};
inline constexpr Metric kPathUp{"whystall_path_up", gauge, "target",
                                "1 if a configured target is being probed."};
inline constexpr Metric kPathProbes{
    "whystall_path_probes_total", counter, "target ttl address previous",
    "Probes sent to one hop of a path, by its address and that of the hop before.", 1024};
inline constexpr Metric kPathLost{
    "whystall_path_lost_probes_total", counter, "target ttl address previous",
    "Those that got no answer, whether from loss or from an ICMP rate limit.", 1024};
inline constexpr Metric kPathRoundTrip{
    "whystall_path_round_trip_seconds_total", counter, "target ttl address previous",
    "The round trips of those that were answered, added up.", 1024};
inline constexpr Metric kPathLoss{"whystall_path_loss_ratio", gauge, "target from to",
                                  "Real loss over the window, on the link that it was pinned on.",
                                  256};
inline constexpr Metric kPathFinding{"whystall_path_finding", gauge, "target kind severity from to",
                                     "1 for each finding about a path over the window.", 512};
inline constexpr Metric kPathRouteChanges{"whystall_path_route_changes_total", counter, "target",
                                          "Times that flows to a target moved to another route."};
inline constexpr Metric kMeshUp{"whystall_mesh_up", gauge, "",
                                "1 while this node probes its peers."};
inline constexpr Metric kMeshListed{"whystall_mesh_listed_peers", gauge, "",
                                    "The nodes in the list of peers."};
inline constexpr Metric kMeshPeerUp{"whystall_mesh_peer_up", gauge, "peer method",
                                    "1 if a peer answers on any flow, by echo or by tcp."};
inline constexpr Metric kMeshProbes{
    "whystall_mesh_probes_total", counter, "peer path",
    "Probes sent to a peer that is up, by the routers on their way out.", 1024};
inline constexpr Metric kMeshLost{
    "whystall_mesh_lost_probes_total", counter, "peer path direction",
    "Those that were lost: outbound, on the return, or in an unknown direction."};
inline constexpr Metric kMeshAllLost{"whystall_mesh_all_lost_probes_total", counter, "",
                                     "Their sum, which is far cheaper to query over a fleet."};
inline constexpr Metric kMeshRoundTrip{"whystall_mesh_round_trip_seconds_total", counter, "peer",
                                       "The round trips of the rest, added up."};
inline constexpr Metric kMeshRequests{
    "whystall_mesh_requests_total", counter, "outcome",
    "Datagrams that this node's responder answered or ignored. It ignores traces."};
inline constexpr Metric kNodeInfo{"whystall_node_info", gauge, "hostname",
                                  "1, with the name by which LLDP knows this node."};
inline constexpr Metric kInterfaceInfo{"whystall_interface_info", gauge, "interface address mac",
                                       "1 for each address of this node.", 64};
inline constexpr Metric kOtlpRequests{
    "whystall_otlp_requests_total", counter, "outcome",
    "OTLP requests that were sent, retried, refused for good, or dropped from the queue."};
inline constexpr Metric kOtlpRejected{
    "whystall_otlp_rejected_points_total", counter, "",
    "Points that the receiver left out of a request that it took."};
inline constexpr Metric kOtlpQueued{"whystall_otlp_queued_bytes", gauge, "",
                                    "The size of the requests that wait to be sent."};
inline constexpr Metric kCollectorUp{"whystall_collector_up", gauge, "collector",
                                     "1 if the collector is active."};
inline constexpr Metric kEventsLost{
    "whystall_events_lost_total", counter, "",
    "Observations dropped because a kernel map or the ring buffer was full."};
inline constexpr Metric kIncidents{
    "whystall_incidents_total", counter, "outcome",
    "Stalls and findings that were saved, that failed to be, or that the rate limit skipped."};
inline constexpr Metric kHistorySeconds{"whystall_history_seconds", gauge, "",
                                        "How far back the history in memory reaches."};
inline constexpr Metric kHistoryBytes{"whystall_history_bytes", gauge, "",
                                      "The size of that history."};
inline constexpr Metric kSnapshotAge{"whystall_snapshot_age_seconds", gauge, "",
                                     "Time since the values in this scrape were sampled."};
inline constexpr Metric kHttpRefused{
    "whystall_http_refused_total", counter, "reason",
    "HTTP requests that were too slow, were crowded out, or did not log in."};
inline constexpr Metric kReloadSucceeded{
    "whystall_config_last_reload_successful", gauge, "",
    "0 if the last SIGHUP found a mistake, so that the earlier settings still hold."};
inline constexpr Metric kProcessCpu{
    "process_cpu_seconds_total", counter, "",
    "The program's own CPU time, without that of its BPF programs."};
inline constexpr Metric kProcessMemory{"process_resident_memory_bytes", gauge, "",
                                       "Its memory, without its BPF maps."};
inline constexpr Metric kProcessDescriptors{"process_open_fds", gauge, "", "Its open descriptors."};
inline constexpr Metric kProcessStart{"process_start_time_seconds", gauge, "",
                                      "When it started, in Unix time."};
inline constexpr Metric kBuildInfo{"whystall_build_info", gauge, "version",
                                   "1, with the version of whystall."};

inline constexpr std::array kOfAgents{&kTrainerSeconds,
                                      &kStallSeconds,
                                      &kRankStallSeconds,
                                      &kSourceStallSeconds,
                                      &kCheckpointSeconds,
                                      &kCheckpointHopSeconds,
                                      &kJobGpuSeconds,
                                      &kGpuLostSeconds,
                                      &kGpuHopLostSeconds,
                                      &kGpuOtherIdleSeconds,
                                      &kRankGpu,
                                      &kCudaCalls,
                                      &kCudaBytes,
                                      &kCudaSeconds,
                                      &kNcclCalls,
                                      &kNcclBytes,
                                      &kVerdict,
                                      &kWorkloadInfo,
                                      &kBlockLatency,
                                      &kBlockRequests,
                                      &kBlockBytes,
                                      &kBlockErrors,
                                      &kBlockInFlight,
                                      &kBlockOwnerBytes,
                                      &kBlockMember,
                                      &kFileWait,
                                      &kNetLatency,
                                      &kNetDrops,
                                      &kNetRetransmits,
                                      &kPeerLatency,
                                      &kPeerWait,
                                      &kPeerBytes,
                                      &kPeerProbes,
                                      &kNfsLatency,
                                      &kFuseLatency,
                                      &kGpuInfo,
                                      &kGpuSeconds,
                                      &kGpuPcieBytes,
                                      &kGpuPcieReplays,
                                      &kGpuLinkGeneration,
                                      &kGpuLinkWidth,
                                      &kGpuThrottled,
                                      &kRdmaPortInfo,
                                      &kRdmaLineRate,
                                      &kRdmaBytes,
                                      &kRdmaEvents,
                                      &kRdmaSaturated,
                                      &kRdmaSamplePeriod,
                                      &kRdmaFinding,
                                      &kRdmaBandwidthDrop,
                                      &kBursts,
                                      &kBurstSeconds,
                                      &kBurstLongest,
                                      &kBurstPeakRate,
                                      &kBurstPeakLatency,
                                      &kPathUp,
                                      &kPathProbes,
                                      &kPathLost,
                                      &kPathRoundTrip,
                                      &kPathLoss,
                                      &kPathFinding,
                                      &kPathRouteChanges,
                                      &kMeshUp,
                                      &kMeshListed,
                                      &kMeshPeerUp,
                                      &kMeshProbes,
                                      &kMeshLost,
                                      &kMeshAllLost,
                                      &kMeshRoundTrip,
                                      &kMeshRequests,
                                      &kNodeInfo,
                                      &kInterfaceInfo,
                                      &kOtlpRequests,
                                      &kOtlpRejected,
                                      &kOtlpQueued,
                                      &kCollectorUp,
                                      &kEventsLost,
                                      &kIncidents,
                                      &kHistorySeconds,
                                      &kHistoryBytes,
                                      &kSnapshotAge,
                                      &kHttpRefused,
                                      &kReloadSucceeded,
                                      &kProcessCpu,
                                      &kProcessMemory,
                                      &kProcessDescriptors,
                                      &kProcessStart,
                                      &kBuildInfo};

}  // namespace metric
}  // namespace whystall
