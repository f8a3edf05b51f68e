// What is recorded about RDMA ports, and what their counters mean.
#pragma once

#include <array>
#include <compare>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "frame/counts.h"

namespace whystall {

struct RdmaPortKey {
  std::string device;
  std::uint32_t port = 1;

  std::string name() const { return port == 1 ? device : device + ":" + std::to_string(port); }
  auto operator<=>(const RdmaPortKey&) const = default;
};
FIELDS(RdmaPortKey, 2, Stored<&T::device>, Stored<&T::port>)

enum class RdmaTrouble : std::uint8_t { loss, congestion, link, receiver };
inline constexpr std::size_t kTroubleKinds = 4;

// What one counter is a sign of.
struct RdmaSign {
  enum class Weight : std::uint8_t {
    event,     // counts packets or frames
    paused,    // counts microseconds in which nothing could be sent
    severe,    // a single one makes a finding
    supports,  // also rises when all is well: it is shown as evidence, but makes no finding
    // These two rise on a healthy port too, and lead only when they surge while bandwidth falls.
    routine,  // counts events, which also lead by themselves at a harmful rate
    waited,   // counts ticks, of a length that only the card knows, in which it could not send
  };

  std::string_view pattern;  // with * for a priority
  RdmaTrouble trouble;
  Weight weight = Weight::event;
  bool is_fast = false;  // read with the byte counts, while the port is busy
  bool blames_peer = false;

  // No port has more than one such counter.
  bool is_routine() const { return weight == Weight::routine || weight == Weight::waited; }
};

const RdmaSign* sign_of(std::string_view counter);

// Our own count of the times that a port was seen to leave the ACTIVE state.
inline constexpr std::string_view kLeftActive = "left_active_state";

inline constexpr std::uint64_t kLargestRdmaPacket = 4096;  // the highest MTU of InfiniBand and RoCE

// In bytes a second. An idle port still answers its subnet manager and ARP.
inline constexpr double kLeastRdmaTraffic = 1e6;

inline constexpr std::string_view kInfiniBand = "InfiniBand";  // a link layer

// By how much the bytes and the fast signs rose between two looks at a port.
struct RdmaSample {
  Nanos start = 0;
  Nanos end = 0;
  std::array<std::uint64_t, kDirections.size()> bytes{};
  std::array<std::uint64_t, kTroubleKinds> events{};
  std::optional<std::uint64_t> routine;  // absent if there is no such sign, or it is stuck

  void count(const RdmaSign& sign, std::uint64_t rise);
};
FIELDS(RdmaSample, 4, Stored<&T::start>, Stored<&T::end>, Stored<&T::bytes>, Stored<&T::events>,
       Stored<&T::routine>)

// The bytes moved during one kind of trouble, and the bytes expected at the rate from before it.
struct Slowdown {
  Nanos length = 0;
  std::array<double, kDirections.size()> moved{};
  std::array<double, kDirections.size()> expected{};
  std::uint64_t routine = 0;  // the rise of the routine sign meanwhile
};
FIELDS(Slowdown, 4, PerTick<&T::length>, PerTick<&T::moved>, PerTick<&T::expected>,
       PerTick<&T::routine>)

inline void add_names(std::set<std::string>& total, const std::set<std::string>& later) {
  total.insert(later.begin(), later.end());
}

struct RdmaPort {
  std::string state;  // "ACTIVE"
  std::string link_layer;
  std::string interface;
  std::uint64_t line_rate = 0;  // bytes a second; 0 if not known
  Nanos clock = 0;              // its change is how long a period saw the port
  Nanos sample_period = 0;
  Counts bytes;
  Counts events;
  std::set<std::string> saturated;  // stuck at their maximum, and so absent from the counts
  std::array<Slowdown, kTroubleKinds> slowdowns{};  // filled in by analysis
  Slowdown routine_slowdown;                        // and so is this, for the routine sign
  std::optional<Nanos> ethtool_clock;               // as `clock`, since ethtool is asked seldom
  std::optional<std::uint32_t> files_given_up;      // they kept failing; absent if none did

  std::uint64_t traffic() const {
    return bytes.rise_of(kDirections[0]) + bytes.rise_of(kDirections[1]);
  }
  std::uint64_t packets() const;  // 0 if nothing counts them
};
FIELDS(RdmaPort, 10, Label<&T::state>, Label<&T::link_layer>, Label<&T::interface>,
       Label<&T::line_rate>, Counter<&T::clock>, Label<&T::sample_period>, Counter<&T::bytes>,
       Counter<&T::events>, AddedBy<&T::saturated, add_names>, Unstored<&T::slowdowns>,
       Unstored<&T::routine_slowdown>, Counter<&T::ethtool_clock>, Gauge<&T::files_given_up>)

using RdmaPorts = std::map<RdmaPortKey, RdmaPort>;

}  // namespace whystall
