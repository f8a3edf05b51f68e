// The metrics of whystall-gnmi.
#pragma once

#include "metrics/agent_metrics.h"

namespace whystall::metric {

// The program bounds the series of each switch, so that one cannot crowd out the rest.
inline constexpr std::size_t kUncapped = std::size_t{1} << 24;

inline constexpr Metric kSwitchUp{"whystall_switch_up", gauge, "switch",
                                  "1 while a switch sends data.", kUncapped};
inline constexpr Metric kSwitchSubscriptionUp{"whystall_switch_subscription_up", gauge,
                                              "switch group",
                                              "1 while it serves that group of paths.", kUncapped};
inline constexpr Metric kSwitchReconnects{"whystall_switch_reconnects_total", counter, "switch",
                                          "Times that a subscription had to be made again.",
                                          kUncapped};
inline constexpr Metric kSwitchPortUp{"whystall_switch_port_up", gauge, "switch interface",
                                      "1 if a port is up.", kUncapped};
inline constexpr Metric kSwitchLineRate{"whystall_switch_line_bytes_per_second", gauge,
                                        "switch interface", "A port's line rate.", kUncapped};
inline constexpr Metric kSwitchBytes{"whystall_switch_bytes_total", counter,
                                     "switch interface direction",
                                     "Bytes that a port sent and received.", kUncapped};
inline constexpr Metric kSwitchPackets{"whystall_switch_packets_total", counter,
                                       "switch interface direction", "Packets likewise.",
                                       kUncapped};
inline constexpr Metric kSwitchDiscards{"whystall_switch_discards_total", counter,
                                        "switch interface direction",
                                        "Sound packets that a port dropped.", kUncapped};
inline constexpr Metric kSwitchErrors{
    "whystall_switch_errors_total", counter, "switch interface kind",
    "A port's errors: symbol, crc, fec_uncorrectable, and all on receive and transmit.", kUncapped};
inline constexpr Metric kSwitchFecCorrected{
    "whystall_switch_fec_corrected_total", counter, "switch interface unit",
    "Bits, symbols or blocks that FEC mended. Some are normal.", kUncapped};
inline constexpr Metric kSwitchLinkFlaps{"whystall_switch_link_transitions_total", counter,
                                         "switch interface",
                                         "Times that a port's link went up or down.", kUncapped};
inline constexpr Metric kSwitchQueueBytes{"whystall_switch_queue_bytes_total", counter,
                                          "switch interface queue",
                                          "Bytes that an output queue sent.", kUncapped};
inline constexpr Metric kSwitchQueueDrops{"whystall_switch_queue_dropped_packets_total", counter,
                                          "switch interface queue reason",
                                          "Packets that it dropped.", kUncapped};
inline constexpr Metric kSwitchQueueMarks{"whystall_switch_queue_marked_packets_total", counter,
                                          "switch interface queue",
                                          "Packets that it marked with ECN.", kUncapped};
inline constexpr Metric kSwitchQueueLength{"whystall_switch_queue_length_bytes", gauge,
                                           "switch interface queue level",
                                           "Its current and its highest length.", kUncapped};
inline constexpr Metric kSwitchPauseFrames{
    "whystall_switch_pause_frames_total", counter, "switch interface priority direction",
    "PFC frames, and link-level pauses under the priority all.", kUncapped};
inline constexpr Metric kSwitchPauseSeconds{"whystall_switch_pause_seconds_total", counter,
                                            "switch interface priority direction",
                                            "The time that they paused for.", kUncapped};
inline constexpr Metric kSwitchNeighbor{
    "whystall_switch_neighbor_info", gauge,
    "switch interface neighbor neighbor_port neighbor_chassis",
    "1 for each LLDP neighbour, with its system name, port ID and chassis ID.", kUncapped};
inline constexpr Metric kSwitchAddress{
    "whystall_switch_address_info", gauge, "switch interface address",
    "1 for each IP address, by which traced hops are tied to ports.", kUncapped};

inline constexpr std::array kOfSwitches{
    &kSwitchUp,           &kSwitchSubscriptionUp, &kSwitchReconnects,  &kSwitchPortUp,
    &kSwitchLineRate,     &kSwitchBytes,          &kSwitchPackets,     &kSwitchDiscards,
    &kSwitchErrors,       &kSwitchFecCorrected,   &kSwitchLinkFlaps,   &kSwitchQueueBytes,
    &kSwitchQueueDrops,   &kSwitchQueueMarks,     &kSwitchQueueLength, &kSwitchPauseFrames,
    &kSwitchPauseSeconds, &kSwitchNeighbor,       &kSwitchAddress};

}  // namespace whystall::metric
