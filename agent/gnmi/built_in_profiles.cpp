// The profiles that come with the program. docs/cluster.md lists them. They follow the OpenConfig
// models, Cumulus's documents and SONiC's source, and have not been tried on a real switch.
#include <initializer_list>

#include "base/text.h"
#include "gnmi/profile.h"

namespace whystall::gnmi {
namespace {

struct LeafRow {
  std::string_view path;  // below the group's root
  std::string_view metric;
  std::string_view labels = {};
  double scale = 1;
};

// Whole containers are asked for, so that a leaf which a switch lacks is merely absent.
GroupSpec group_of(std::string_view name, std::initializer_list<std::string_view> subscribe,
                   std::string_view root, std::initializer_list<LeafRow> rows,
                   std::string_view target = {}) {
  GroupSpec group{std::string(name), {subscribe.begin(), subscribe.end()}, {}, std::string(target)};
  for (const LeafRow& row : rows) {
    const auto labels = split(row.labels);
    group.leaves.push_back({std::string(root).append(row.path),
                            std::string(row.metric),
                            {labels.begin(), labels.end()},
                            row.scale});
  }
  return group;
}

constexpr std::string_view kInterface = "/interfaces/interface[name=<interface>]/";
constexpr std::string_view kQueue =
    "/qos/interfaces/interface[interface-id=<interface>]/output/queues/queue[name=<queue>]/state/";

ProfileSpec openconfig_profile() {
  ProfileSpec profile{.name = "openconfig", .encoding = Encoding::json};
  const auto add = [&](GroupSpec group) { profile.groups.push_back(std::move(group)); };
  // clang-format off
  add(group_of("errors", {"/interfaces/interface[name=*]/ethernet/state/counters"},
      "/interfaces/interface[name=<interface>]/ethernet/state/counters/", {
      {"in-crc-errors", "errors_total", "kind=crc"},
      {"in-symbol-error", "errors_total", "kind=symbol"},
      {"fec-uncorrectable-blocks", "errors_total", "kind=fec_uncorrectable"},
      {"fec-corrected-blocks", "fec_corrected_total", "unit=blocks"},
      {"in-mac-pause-frames", "pause_frames_total", "priority=all direction=receive"},
      {"out-mac-pause-frames", "pause_frames_total", "priority=all direction=transmit"}}));
  add(group_of("traffic", {"/interfaces/interface[name=*]/state/counters"},
      "/interfaces/interface[name=<interface>]/state/counters/", {
      {"in-octets", "bytes_total", "direction=receive"},
      {"out-octets", "bytes_total", "direction=transmit"},
      {"in-pkts", "packets_total", "direction=receive"},
      {"out-pkts", "packets_total", "direction=transmit"},
      {"in-discards", "discards_total", "direction=receive"},
      {"out-discards", "discards_total", "direction=transmit"},
      {"in-errors", "errors_total", "kind=receive"},
      {"out-errors", "errors_total", "kind=transmit"},
      {"in-fcs-errors", "errors_total", "kind=crc"},
      {"carrier-transitions", "link_transitions_total"}}));
  add(group_of("link", {"/interfaces/interface[name=*]/state/oper-status"}, kInterface, {
      {"state/oper-status", "port_up"}}));
  add(group_of("speed", {"/interfaces/interface[name=*]/ethernet/state/port-speed"}, kInterface, {
      {"ethernet/state/port-speed", "line_bytes_per_second"}}));
  add(group_of("queues",
      {"/qos/interfaces/interface[interface-id=*]/output/queues/queue[name=*]/state"}, kQueue, {
      {"transmit-octets", "queue_bytes_total"},
      {"dropped-pkts", "queue_dropped_packets_total", "reason=any"},
      {"ecn-marked-pkts", "queue_marked_packets_total"},
      {"max-queue-len", "queue_length_bytes", "level=highest"}}));
  add(group_of("lldp", {"/lldp/interfaces/interface[name=*]/neighbors/neighbor[id=*]/state"},
      "/lldp/interfaces/interface[name=<interface>]/neighbors/neighbor[id=<id>]/state/", {
      {"system-name", "neighbor_info", "neighbor=<value>"},
      {"port-id", "neighbor_info", "neighbor_port=<value>"},
      {"chassis-id", "neighbor_info", "neighbor_chassis=<value>"}}));
  add(group_of("addresses",
      {"/interfaces/interface[name=*]/subinterfaces/subinterface[index=*]/ipv4/addresses",
       "/interfaces/interface[name=*]/subinterfaces/subinterface[index=*]/ipv6/addresses"},
      "/interfaces/interface[name=<interface>]/subinterfaces/subinterface[index=<index>]/", {
      {"ipv4/addresses/address[ip=<ip>]/state/ip", "address_info", "address=<value>"},
      {"ipv6/addresses/address[ip=<ip>]/state/ip", "address_info", "address=<value>"}}));
  // clang-format on
  return profile;
}

// Releases differ only in where they keep the counters of the physical layer.
ProfileSpec cumulus_profile(std::string name, GroupSpec phy) {
  ProfileSpec changes{.name = std::move(name), .encoding = Encoding::proto};
  const auto add = [&](GroupSpec group) { changes.groups.push_back(std::move(group)); };
  // clang-format off
  add(group_of("errors", {}, kInterface, {
      {"ethernet/state/counters/in-fcs-errors", "errors_total", "kind=crc"}}));
  add(std::move(phy));
  // With auto-negotiation, port-speed is only the highest that the port offers.
  add(group_of("speed", {"/interfaces/interface[name=*]/ethernet/state/port-speed",
                         "/interfaces/interface[name=*]/ethernet/state/negotiated-port-speed"},
      kInterface, {
      {"ethernet/state/negotiated-port-speed", "line_bytes_per_second"}}));
  add(group_of("queues", {}, kQueue, {
      {"no-buffer-uc-dropped-pkts", "queue_dropped_packets_total", "reason=no_buffer"},
      {"wred-dropped-pkts", "queue_dropped_packets_total", "reason=wred"},
      {"instant-queue-len", "queue_length_bytes", "level=current"}}));
  add(group_of("pfc",
      {"/qos/interfaces/interface[interface-id=*]/switch-priority[priority=*]/state"},
      "/qos/interfaces/interface[interface-id=<interface>]/switch-priority[priority=<priority>]/", {
      {"state/counters/in-pause-pkts", "pause_frames_total", "direction=receive"},
      {"state/counters/out-pause-pkts", "pause_frames_total", "direction=transmit"},
      {"state/in-pause-duration", "pause_seconds_total", "direction=receive", 1e-6},
      {"state/out-pause-duration", "pause_seconds_total", "direction=transmit", 1e-6}}));
  // clang-format on
  add({.name = "addresses", .enabled = false});  // it has no subinterfaces, which hold them
  return extended(openconfig_profile(), changes);
}

// clang-format off
GroupSpec cumulus_phy() {
  return group_of("phy", {"/interfaces/interface[name=*]/phy"}, kInterface, {
      {"phy/state/symbol-errors", "errors_total", "kind=symbol"},
      {"phy/fec/state/rs-fec-uncorrectable-blocks", "errors_total", "kind=fec_uncorrectable"},
      {"phy/fec/state/corrected-bits", "fec_corrected_total", "unit=bits"}});
}

GroupSpec cumulus_5_14_phy() {
  return group_of("phy", {"/interfaces/interface[name=*]/ethernet/phy"},
      "/interfaces/interface[name=<interface>]/ethernet/phy/state/", {
      {"symbol-errors", "errors_total", "kind=symbol"},
      {"rs-fec-uncorrectable-blocks", "errors_total", "kind=fec_uncorrectable"},
      {"corrected-bits", "fec_corrected_total", "unit=bits"}});
}
// clang-format on

// SONiC answers under the gNMI path that was asked for, with its * unexpanded, and gives a JSON
// member for each port. It keeps one subscription for each client address and port.
ProfileSpec sonic_profile() {
  constexpr double kBytesPerMegabit = 125'000;
  ProfileSpec profile{
      .name = "sonic", .encoding = Encoding::json_ietf, .connection_per_group = true};
  const auto add = [&](GroupSpec group) {
    group.by_alias = group.target == "COUNTERS_DB";
    profile.groups.push_back(std::move(group));
  };
  // clang-format off
  // It comes first, since the counters wait for its aliases.
  add(group_of("link", {"/PORT_TABLE"}, "/PORT_TABLE/<interface>/", {
      {"alias", "alias_info", "alias=<value>"},
      {"oper_status", "port_up"},
      {"flap_count", "link_transitions_total"},
      {"speed", "line_bytes_per_second", "", kBytesPerMegabit}}, "APPL_DB"));
  add(group_of("traffic", {"/COUNTERS/Ethernet*"},
      "/COUNTERS/Ethernet*/<interface>/SAI_PORT_STAT_", {
      {"IF_IN_OCTETS", "bytes_total", "direction=receive"},
      {"IF_OUT_OCTETS", "bytes_total", "direction=transmit"},
      {"IF_IN_UCAST_PKTS", "packets_total", "direction=receive"},
      {"IF_OUT_UCAST_PKTS", "packets_total", "direction=transmit"},
      {"IF_IN_DISCARDS", "discards_total", "direction=receive"},
      {"IF_OUT_DISCARDS", "discards_total", "direction=transmit"},
      {"IF_IN_ERRORS", "errors_total", "kind=receive"},
      {"IF_OUT_ERRORS", "errors_total", "kind=transmit"},
      {"DOT3_STATS_SYMBOL_ERRORS", "errors_total", "kind=symbol"},
      {"DOT3_STATS_FCS_ERRORS", "errors_total", "kind=crc"},
      {"ETHER_STATS_CRC_ALIGN_ERRORS", "errors_total", "kind=crc"},
      // It counts the symbols that FEC has mended, so it rises on healthy links too.
      {"IF_IN_FEC_SYMBOL_ERRORS", "fec_corrected_total", "unit=symbols"},
      {"IF_IN_FEC_NOT_CORRECTABLE_FRAMES", "errors_total", "kind=fec_uncorrectable"},
      {"IF_IN_FEC_CORRECTABLE_FRAMES", "fec_corrected_total", "unit=blocks"},
      {"IF_IN_FEC_CORRECTED_BITS", "fec_corrected_total", "unit=bits"},
      {"PAUSE_RX_PKTS", "pause_frames_total", "priority=all direction=receive"},
      {"PAUSE_TX_PKTS", "pause_frames_total", "priority=all direction=transmit"},
      {"PFC_<priority>_RX_PKTS", "pause_frames_total", "direction=receive"},
      {"PFC_<priority>_TX_PKTS", "pause_frames_total", "direction=transmit"}}, "COUNTERS_DB"));
  add(group_of("queues", {"/COUNTERS/Ethernet*/Queues"},
      "/COUNTERS/Ethernet*/Queues/<interface>:<queue>/SAI_QUEUE_STAT_", {
      {"BYTES", "queue_bytes_total"},
      {"DROPPED_PACKETS", "queue_dropped_packets_total", "reason=any"},
      {"WRED_DROPPED_PACKETS", "queue_dropped_packets_total", "reason=wred"},
      {"WRED_ECN_MARKED_PACKETS", "queue_marked_packets_total"},
      {"CURR_OCCUPANCY_BYTES", "queue_length_bytes", "level=current"}}, "COUNTERS_DB"));
  add(group_of("lldp", {"/LLDP_ENTRY_TABLE"}, "/LLDP_ENTRY_TABLE/<interface>/lldp_rem_", {
      {"sys_name", "neighbor_info", "neighbor=<value>"},
      {"port_id", "neighbor_info", "neighbor_port=<value>"},
      {"chassis_id", "neighbor_info", "neighbor_chassis=<value>"}}, "APPL_DB"));
  add(group_of("addresses", {"/INTF_TABLE"}, "/INTF_TABLE/", {
      {"<interface>:<address>/family", "address_info"}}, "APPL_DB"));
  // clang-format on
  return profile;
}

}  // namespace

std::vector<ProfileSpec> built_in_profiles() {
  return {openconfig_profile(), cumulus_profile("cumulus", cumulus_phy()),
          cumulus_profile("cumulus-5.14", cumulus_5_14_phy()), sonic_profile()};
}

}  // namespace whystall::gnmi
