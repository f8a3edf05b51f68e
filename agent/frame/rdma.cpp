#include "frame/rdma.h"

#include <algorithm>

#include "base/text.h"

namespace whystall {
namespace {

using enum RdmaTrouble;
using enum RdmaSign::Weight;

constexpr RdmaSign fast(std::string_view name, RdmaTrouble trouble,
                        RdmaSign::Weight weight = event) {
  return {name, trouble, weight, true};
}
constexpr RdmaSign of_peer(std::string_view name, RdmaSign::Weight weight = event) {
  return {name, receiver, weight, false, true};
}

// The names of InfiniBand, mlx5, EFA and Soft-RoCE. The first match counts.
constexpr std::array kRdmaSigns{
    fast("roce_adp_retrans", loss),
    fast("packet_seq_err", loss),
    fast("out_of_sequence", loss),
    fast("local_ack_timeout_err", loss),
    fast("rcvd_seq_err", loss),
    fast("out_of_seq_request", loss),
    fast("retrans_timeout_events", loss, routine),
    fast("unresponsive_remote_events", loss),
    fast("impaired_remote_conn_events", loss),
    RdmaSign{"implied_nak_seq_err", loss},
    RdmaSign{"rx_drops", loss},
    RdmaSign{"req_transport_retries_exceeded", loss, severe},
    RdmaSign{"retry_exceeded_err", loss, severe},
    RdmaSign{"roce_adp_retrans_to", loss, supports},
    RdmaSign{"roce_slow_restart", loss, supports},
    RdmaSign{"duplicate_request", loss, supports},
    RdmaSign{"completer_retry_err", loss, supports},
    RdmaSign{"retrans_pkts", loss, supports},

    fast("rp_cnp_handled", congestion),
    fast("np_cnp_sent", congestion),
    fast("port_xmit_wait", congestion, waited),
    fast("np_ecn_marked_roce_packets", congestion),
    fast("rp_cnp_ignored", congestion),
    RdmaSign{"port_xmit_discards", congestion},
    RdmaSign{"rx_prio*_pause", congestion, supports},
    RdmaSign{"rx_global_pause", congestion, supports},
    RdmaSign{"rx_prio*_pause_duration", congestion, paused},
    RdmaSign{"rx_global_pause_duration", congestion, paused},
    RdmaSign{"rx_pause_ctrl_phy", congestion, supports},

    RdmaSign{"symbol_error", RdmaTrouble::link},
    RdmaSign{"port_rcv_errors", RdmaTrouble::link},
    RdmaSign{"local_link_integrity_errors", RdmaTrouble::link},
    RdmaSign{"rx_crc_errors_phy", RdmaTrouble::link},
    RdmaSign{"rx_symbol_err_phy", RdmaTrouble::link},
    RdmaSign{"rx_pcs_symbol_err_phy", RdmaTrouble::link},
    RdmaSign{"link_error_recovery", RdmaTrouble::link, severe},
    RdmaSign{"link_downed", RdmaTrouble::link, severe},
    RdmaSign{"link_down_events_phy", RdmaTrouble::link, severe},
    RdmaSign{kLeftActive, RdmaTrouble::link, severe},
    RdmaSign{"rx_icrc_encapsulated", RdmaTrouble::link, supports},
    RdmaSign{"rx_corrected_bits_phy", RdmaTrouble::link, supports},

    RdmaSign{"out_of_buffer", receiver},
    RdmaSign{"send_rnr_err", receiver},
    RdmaSign{"rx_discards_phy", receiver},
    RdmaSign{"rx_prio*_discard", receiver},
    RdmaSign{"tx_prio*_pause", receiver, supports},
    RdmaSign{"tx_global_pause", receiver, supports},
    RdmaSign{"tx_prio*_pause_duration", receiver, paused},
    RdmaSign{"tx_global_pause_duration", receiver, paused},
    RdmaSign{"tx_pause_storm_*", receiver, severe},
    RdmaSign{"rx_prio*_discards", receiver, supports},
    RdmaSign{"tx_pause_ctrl_phy", receiver, supports},
    of_peer("rnr_nak_retry_err"),
    of_peer("rcvd_rnr_err"),
    of_peer("req_rnr_retries_exceeded", severe),
    of_peer("retry_rnr_exceeded_err", severe),
};

}  // namespace

const RdmaSign* sign_of(std::string_view counter) {
  const auto* found = std::ranges::find_if(
      kRdmaSigns, [&](const RdmaSign& sign) { return matches_glob(counter, sign.pattern); });
  return found == kRdmaSigns.end() ? nullptr : found;
}

void RdmaSample::count(const RdmaSign& sign, std::uint64_t rise) {
  if (sign.is_routine()) {
    routine = rise;
  } else {
    events[static_cast<std::size_t>(sign.trouble)] += rise;
  }
}

std::uint64_t RdmaPort::packets() const {
  std::uint64_t counted = 0;
  for (const std::string_view name :
       {"port_xmit_packets", "port_rcv_packets", "sent_pkts", "rcvd_pkts", "tx_pkts", "rx_pkts"}) {
    counted += events.rise_of(name);
  }
  // Bytes are read more often than packets, so they can show packets that are not yet counted.
  return std::max(counted, traffic() / kLargestRdmaPacket);
}

}  // namespace whystall
