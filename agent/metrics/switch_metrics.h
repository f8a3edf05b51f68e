// The metrics of whystall-gnmi. Its profiles say which gNMI leaf fills which of them.
#pragma once

#include <limits>

#include "metrics/metric.h"

namespace whystall {

struct SwitchMetrics : MetricSet {
  // No cap here: the program bounds each switch's series, so that one cannot crowd out the rest.
  static constexpr MetricOptions kOfSwitch{.max_series = std::numeric_limits<std::size_t>::max(),
                                           .is_device_total = true};

  Metric up{this, "whystall_switch_up", gauge, "switch", "1 while a switch sends data.", kOfSwitch};
  Metric subscription_up{this,           "whystall_switch_subscription_up",        gauge,
                         "switch group", "1 while it serves that group of paths.", kOfSwitch};
  Metric reconnects{this,
                    "whystall_switch_reconnects_total",
                    counter,
                    "switch",
                    "Times that a subscription had to be made again.",
                    kOfSwitch};
  Metric port_up{
      this, "whystall_switch_port_up", gauge, "switch interface", "1 if a port is up.", kOfSwitch};
  Metric line_rate{this,
                   "whystall_switch_line_bytes_per_second",
                   gauge,
                   "switch interface",
                   "A port's line rate.",
                   kOfSwitch};
  Metric bytes{this,
               "whystall_switch_bytes_total",
               counter,
               "switch interface direction",
               "Bytes that a port sent and received.",
               kOfSwitch};
  Metric packets{this,
                 "whystall_switch_packets_total",
                 counter,
                 "switch interface direction",
                 "Packets likewise.",
                 kOfSwitch};
  Metric discards{this,
                  "whystall_switch_discards_total",
                  counter,
                  "switch interface direction",
                  "Sound packets that a port dropped.",
                  kOfSwitch};
  Metric errors{this,
                "whystall_switch_errors_total",
                counter,
                "switch interface kind",
                "A port's errors: symbol, crc, fec_uncorrectable, and all on receive and transmit.",
                kOfSwitch};
  Metric fec_corrected{this,
                       "whystall_switch_fec_corrected_total",
                       counter,
                       "switch interface unit",
                       "Bits, symbols or blocks that FEC mended. Some are normal.",
                       kOfSwitch};
  Metric link_flaps{this,
                    "whystall_switch_link_transitions_total",
                    counter,
                    "switch interface",
                    "Times that a port's link went up or down.",
                    kOfSwitch};
  Metric queue_bytes{this,
                     "whystall_switch_queue_bytes_total",
                     counter,
                     "switch interface queue",
                     "Bytes that an output queue sent.",
                     kOfSwitch};
  Metric queue_drops{this,
                     "whystall_switch_queue_dropped_packets_total",
                     counter,
                     "switch interface queue reason",
                     "Packets that it dropped.",
                     kOfSwitch};
  Metric queue_marks{this,
                     "whystall_switch_queue_marked_packets_total",
                     counter,
                     "switch interface queue",
                     "Packets that it marked with ECN.",
                     kOfSwitch};
  Metric queue_length{this,
                      "whystall_switch_queue_length_bytes",
                      gauge,
                      "switch interface queue level",
                      "Its current and its highest length.",
                      kOfSwitch};
  Metric pause_frames{this,
                      "whystall_switch_pause_frames_total",
                      counter,
                      "switch interface priority direction",
                      "PFC frames, and link-level pauses under the priority all.",
                      kOfSwitch};
  Metric pause_seconds{this,
                       "whystall_switch_pause_seconds_total",
                       counter,
                       "switch interface priority direction",
                       "The time that they paused for.",
                       kOfSwitch};
  Metric neighbor{this,
                  "whystall_switch_neighbor_info",
                  gauge,
                  "switch interface neighbor neighbor_port neighbor_chassis",
                  "1 for each LLDP neighbour, with its system name, port ID and chassis ID.",
                  kOfSwitch};
  Metric address{this,
                 "whystall_switch_address_info",
                 gauge,
                 "switch interface address",
                 "1 for each IP address, by which traced hops are tied to ports.",
                 kOfSwitch};
  Metric alias{this,
               "whystall_switch_alias_info",
               gauge,
               "switch interface alias",
               "1 for a port's second name, which SONiC announces over LLDP.",
               kOfSwitch};
};

inline constexpr SwitchMetrics kSwitchMetrics;

}  // namespace whystall
