// Events too short for an average to show, and how they are found in a fast series.
//
// Each series is compared with its own usual level, a moving mean of the last two seconds. A burst
// is a short run of samples far above that level, and a dip a run far below it. A run that goes on
// for long is no event: it becomes the new level. Nothing is found until a level has been learned.
#pragma once

#include <array>
#include <compare>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "frame/ids.h"

namespace whystall {

inline constexpr std::array<std::string_view, 4> kInterfaceSignals{
    "transmit_bytes", "receive_bytes", "drops", "retransmits"};
inline constexpr std::array<std::string_view, 2> kDiskSignals{"read_latency", "write_latency"};
inline constexpr std::array<std::string_view, 3> kRdmaSignals{"rdma_transmit_bytes",
                                                              "rdma_receive_bytes", "rdma_loss"};

struct BurstKey {
  std::string device;  // an interface, a disk or an RDMA port
  Netns netns = kHostNetns;
  std::string signal;
  bool is_dip = false;

  bool is_latency() const { return signal.ends_with("_latency"); }
  std::string_view kind() const { return is_dip ? "dip" : "burst"; }
  auto operator<=>(const BurstKey&) const = default;
};
FIELDS(BurstKey, 4, Stored<&T::device>, Stored<&T::netns>, Stored<&T::signal>, Stored<&T::is_dip>)

struct Bursts {
  std::uint64_t count = 0;
  Nanos total = 0;
  Nanos longest = 0;
  double peak = 0;   // a rate per second, or a latency in seconds; for dips the lowest rate
  double usual = 0;  // the usual level before the latest event, in the same unit
};
FIELDS(Bursts, 5, PerTick<&T::count>, PerTick<&T::total>, Highest<&T::longest>, Gauge<&T::peak>,
       Gauge<&T::usual>)

using BurstTable = std::map<BurstKey, Bursts>;

// Adds the fields as described, but for `peak`: whether it is a maximum depends on the key.
void add_bursts(BurstTable& table, const BurstKey& key, const Bursts& later);
void add_burst_table(BurstTable& total, const BurstTable& later);

// The mean of the last few seconds of a series, and its mean distance from that.
struct UsualLevel {
  double mean = 0;
  double deviation = 0;
  Nanos known_for = 0;

  void learn(double value, Nanos weight);
  double burst_threshold() const;
};

// Finds bursts and dips in a rate.
class RateWatch {
 public:
  struct Rules {
    double floor = 0;      // the lowest rate that can be a burst
    Nanos shortest = 0;    // a burst or a dip counts if it lasts this long,
    double enough = 0;     // and a shorter burst if it carries this much
    double dip_floor = 0;  // the lowest usual rate that can dip; 0 turns dips off
  };

  // `quiet_for` is how long the rate is known to have been 0.
  RateWatch(BurstKey key, const Rules& rules, Nanos quiet_for)
      : key_(std::move(key)), rules_(rules), level_{.known_for = quiet_for} {}

  // Samples follow each other with no gaps.
  void add(double amount, Nanos length, BurstTable& found);

  // Whether the caller may stop feeding it zeros: no run is open, and the level is under the floor.
  bool is_at_rest() const;

 private:
  struct Run {
    bool is_dip = false;
    double threshold = 0;
    double usual = 0;
    double peak = 0;
    double amount = 0;
    Nanos length = 0;
    std::pair<double, Nanos> first, last;  // the amount and length of its edge samples
    double amount_since = 0;               // what has passed since `last`
    Nanos length_since = 0;

    void add(double more, Nanos longer);
    double rate() const { return amount / to_seconds(length); }
    Nanos exact_length() const;
  };

  void begin_run(double rate);
  void follow_run(double amount, Nanos length, BurstTable& found);
  void follow_ended(double amount, Nanos length, BurstTable& found);
  void report(const Run& run, BurstTable& found) const;

  BurstKey key_;
  Rules rules_;
  UsualLevel level_;
  std::optional<Run> run_;
  std::vector<Run> ended_;  // held back until the traffic calms; if it does not, it had only begun
};

// Finds the times at which a device's requests take far longer than they usually do.
class LatencyWatch {
 public:
  explicit LatencyWatch(BurstKey key) : key_(std::move(key)) {}

  // The mean latency of what completed in the millisecond before `time`.
  void add(Nanos time, Nanos latency, BurstTable& found);
  void advance_to(Nanos time, BurstTable& found);

 private:
  struct Spike {
    Nanos start = 0;
    Nanos end = 0;
    Nanos peak = 0;
    UsualLevel before;
  };

  BurstKey key_;
  UsualLevel level_;
  std::optional<Spike> spike_;
};

}  // namespace whystall
