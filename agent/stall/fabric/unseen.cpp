#include "stall/fabric/unseen.h"

#include <fmt/format.h>

#include "base/numbers.h"

namespace whystall {
namespace {

bool has_counter(const RdmaPort& port, const std::string& name) {
  return port.events.has(name) || port.saturated.contains(name);
}

// Drops in the card's own buffers, which is all that older EFA drivers count, are not enough.
bool shows_loss(const RdmaPort& port) {
  // InfiniBand loses nothing but what its standard counters call a discard or an error.
  if (port.link_layer == kInfiniBand &&
      (has_counter(port, "port_xmit_discards") || port.files_given_up))
    return true;
  return std::ranges::any_of(port.events.named, [](const auto& entry) {
    const RdmaSign* sign = sign_of(entry.first);
    return sign && sign->trouble == RdmaTrouble::loss && sign->is_fast;
  });
}

// A port that sends nothing waits for nothing, and Ethernet has no credits.
bool hides_congestion(const RdmaPort& port) {
  return port.link_layer == kInfiniBand && port.saturated.contains("port_xmit_wait") &&
         ratio(port.bytes.rise_of(kDirections[0]), to_seconds(port.clock)) >= kLeastRdmaTraffic;
}

// No finding rests on the others.
bool is_missed_when_stuck(const std::string& counter) {
  const RdmaSign* sign = sign_of(counter);
  return sign ? !sign->is_routine() && sign->weight != RdmaSign::Weight::supports
              : counter.ends_with("_data");
}

}  // namespace

std::vector<BlindSpot> fabric_blind_spots(const RdmaPorts& ports) {
  std::vector<std::string> given_up;
  std::vector<std::string> without_loss;
  std::vector<std::string> without_waits;
  std::vector<std::string> without_ethtool;
  std::vector<std::string> stuck;
  for (const auto& [key, port] : ports) {
    if (port.files_given_up) given_up.push_back(key.name());
    if (!port.state.starts_with("ACTIVE")) continue;
    if (!shows_loss(port)) without_loss.push_back(key.name());
    if (hides_congestion(port)) without_waits.push_back(key.name());
    // InfiniBand has no pauses, and counts its link's errors in sysfs.
    if (port.ethtool_clock == 0 && port.link_layer == "Ethernet")
      without_ethtool.push_back(key.name());
    for (const std::string& counter : port.saturated) {
      if (is_missed_when_stuck(counter)) stuck.push_back(counter + " on " + key.name());
    }
  }
  std::vector<BlindSpot> spots;
  const auto add = [&](std::string_view why, const std::vector<std::string>& names,
                       std::string remedy) {
    if (!names.empty())
      spots.push_back(
          {"rdma", fmt::format("{}{}", why, fmt::join(names, ", ")), std::move(remedy)});
  };
  add("counters that kept failing are no longer read on ", given_up,
      "none for a function that only manages the fabric, which --rdma.exclude leaves out; else "
      "look in the kernel log (dmesg)");
  add("loss is not seen, since the driver has no counter of it that whystall knows, on ",
      without_loss, "on EFA, install a newer driver; else watch whystall_rdma_events_total");
  add("congestion is not seen while port_xmit_wait is stuck at its maximum, on ", without_waits,
      "reset it with perfquery -R, and often, since a busy port fills it again");
  add("pause storms and CRC errors are not seen, since ethtool was not read again in this time, "
      "on ",
      without_ethtool, "watch for longer; idle ports take turns, one every 3 s");
  add("these have reached their maximum and count no more: ", stuck,
      "reset them with perfquery -R");
  return spots;
}

}  // namespace whystall
