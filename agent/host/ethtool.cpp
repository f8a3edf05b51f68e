#include "host/ethtool.h"

#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>
#include <memory>

#include "base/text.h"

namespace whystall {
namespace {

// The kernel writes as many counters as the driver has at that moment, whatever number we pass. So
// the buffer has room for far more than any driver has. Only the pages that are filled take memory.
constexpr std::uint32_t kRoomForCounters = 1 << 16;
// A driver that reports more is not read, which leaves as much room again for it to grow.
constexpr std::uint32_t kMostCounters = kRoomForCounters / 2;
// Bounds the series that the user's patterns can add.
constexpr std::size_t kMostKept = 256;

// The list changes with the queues, and with the priorities that have PFC on.
constexpr Nanos kTrustNamesFor = 10 * kSecond;

template <typename Header, typename Item>
struct Reply {
  Header header;
  std::array<Item, kRoomForCounters> items;
};

// The headers of ethtool_gstrings and ethtool_stats, which end in flexible arrays.
struct NamesHeader {
  std::uint32_t command, set, count;
};
struct ValuesHeader {
  std::uint32_t command, count;
};

}  // namespace

bool is_health_counter(std::string_view name) {
  static const std::vector<std::string> patterns{
      "*_pause",          "*_pause_duration",  "*_pause_ctrl_phy",  "tx_pause_storm_*",
      "*_discards_phy",   "rx_prio*_discard*", "rx_out_of_buffer",  "rx_crc_errors_phy",
      "*_symbol_err_phy", "rx_*bits_phy",      "rx_err_lane_*_phy", "link_down_events_phy"};
  return matches_any(name, patterns);
}

bool EthtoolCounters::ask(const Descriptor& socket, unsigned long command, void* request) const {
  ifreq message{};
  if (interface_.size() >= sizeof(message.ifr_name)) return false;
  interface_.copy(message.ifr_name, interface_.size());
  message.ifr_data = static_cast<char*>(request);
  return ::ioctl(socket.get(), command, &message) == 0;
}

bool EthtoolCounters::exists(const Descriptor& socket) const {
  return ask(socket, SIOCGIFINDEX, nullptr);
}

std::uint32_t EthtoolCounters::count_counters(const Descriptor& socket) const {
  struct {
    std::uint32_t command = ETHTOOL_GSSET_INFO;
    std::uint32_t reserved = 0;
    std::uint64_t sets = 1U << ETH_SS_STATS;
    std::uint32_t count = 0;
  } info;
  return ask(socket, SIOCETHTOOL, &info) && info.count < kMostCounters ? info.count : 0;
}

void EthtoolCounters::learn_names(const Descriptor& socket, std::uint32_t count) {
  const auto reply =
      std::make_unique_for_overwrite<Reply<NamesHeader, std::array<char, ETH_GSTRING_LEN>>>();
  reply->header = {ETHTOOL_GSTRINGS, ETH_SS_STATS, count};
  places_.clear();
  count_ = 0;
  if (!ask(socket, SIOCETHTOOL, reply.get()) || reply->header.count != count) return;
  for (std::size_t i = 0; i < count && places_.size() < kMostKept; ++i) {
    const char* text = reply->items[i].data();
    const std::string name(text, ::strnlen(text, ETH_GSTRING_LEN));
    if (is_health_counter(name) || matches_any(name, also_)) places_.emplace(name, i);
  }
  std::erase_if(totals_, [&](const auto& entry) { return !places_.contains(entry.first); });
  count_ = count;
  named_at_ = monotonic_now();
}

Counts EthtoolCounters::read(const Descriptor& socket) {
  const std::uint32_t count = count_counters(socket);
  if (count == 0) return {};
  if (count != count_ || monotonic_now() - named_at_ > kTrustNamesFor) learn_names(socket, count);
  if (places_.empty()) return {};

  const auto reply = std::make_unique_for_overwrite<Reply<ValuesHeader, std::uint64_t>>();
  reply->header = {ETHTOOL_GSTATS, count};
  if (!ask(socket, SIOCETHTOOL, reply.get()) || reply->header.count != count) return {};
  Counts counts;
  for (const auto& [name, place] : places_)
    counts.named[name].total = totals_[name].total_after(reply->items[place]);
  return counts;
}

}  // namespace whystall
