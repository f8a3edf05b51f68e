// The catalogue of metrics. The exporter and docs/metrics.md are both made from it.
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
inline constexpr Metric kCollectorUp{"whystall_collector_up", gauge, "collector",
                                     "1 if the collector is active."};
inline constexpr Metric kEventsLost{
    "whystall_events_lost_total", counter, "",
    "Observations dropped because a kernel map or the ring buffer was full."};
inline constexpr Metric kSnapshotAge{"whystall_snapshot_age_seconds", gauge, "",
                                     "Time since the values in this scrape were sampled."};
inline constexpr Metric kBuildInfo{"whystall_build_info", gauge, "version",
                                   "1, with the version of whystall."};

inline constexpr std::array kAll{&kTrainerSeconds,    &kStallSeconds,
                                 &kRankStallSeconds,  &kSourceStallSeconds,
                                 &kCheckpointSeconds, &kCheckpointHopSeconds,
                                 &kVerdict,           &kWorkloadInfo,
                                 &kBlockLatency,      &kBlockRequests,
                                 &kBlockBytes,        &kBlockErrors,
                                 &kBlockInFlight,     &kBlockOwnerBytes,
                                 &kBlockMember,       &kFileWait,
                                 &kNetLatency,        &kNetDrops,
                                 &kNetRetransmits,    &kPeerLatency,
                                 &kPeerWait,          &kPeerBytes,
                                 &kPeerProbes,        &kNfsLatency,
                                 &kFuseLatency,       &kPathUp,
                                 &kPathProbes,        &kPathLost,
                                 &kPathRoundTrip,     &kPathLoss,
                                 &kPathFinding,       &kPathRouteChanges,
                                 &kCollectorUp,       &kEventsLost,
                                 &kSnapshotAge,       &kBuildInfo};

}  // namespace metric
}  // namespace whystall
