// Where one rank's time went, before any resource evidence is weighed. All times are seconds.
#pragma once

#include <compare>
#include <map>

#include "frame/histogram.h"
#include "frame/remote.h"
#include "stall/model/report.h"

namespace whystall {

// What a thread was doing.
enum class State : std::uint8_t {
  read,
  fault,
  metadata,
  write,
  cpu,
  cpu_wait,
  startup,
  memory,
  socket,
  copy,  // to a GPU
  other,
};

// One wait of this length suggests a hang, since even slow storage answers a request sooner.
inline constexpr Nanos kStuck = 2 * kSecond;

// A state, with what was waited on.
struct Activity {
  State state = State::other;
  DeviceId filesystem = 0;
  DeviceId disk = 0;
  bool stuck = false;  // in one wait of kStuck or more
  PeerId peer = 0;     // of a socket

  bool is_reading() const { return state == State::read || state == State::fault; }
  bool is_on_file() const {
    return is_reading() || state == State::metadata || state == State::write;
  }
  auto operator<=>(const Activity&) const = default;
};

using TimeByState = std::map<Activity, double>;

struct Ledger {
  double observed = 0;

  // The trainer.
  TimeByState stall;  // by what the loader was doing meanwhile
  TimeByState checkpoint;
  double ran = 0;
  double cpu_denied = 0;   // waits for a CPU, except at the end of a stall
  double other_waits = 0;  // for a GPU, other ranks or threads that are not the loader's
  std::map<Tid, double> stall_by_worker;

  // The loader, and the trainer's own file waits, during stalls or not.
  TimeByState work;
  std::map<Tid, WorkerTimes> worker_times;
  TimeByState file_wait_counts;  // numbers of waits, not seconds
  Histogram file_waits;          // of input
  Histogram node_bursts;         // on a CPU or waiting for one, between two sleeps
  double longest_file_wait = 0;
  double longest_cpu_wait = 0;  // the total of the thread that waited most
  double worker_starts = 0;

  Ledger& operator+=(const Ledger& other);
};

// Adds the times, stretched or shrunk to so many seconds.
void add_scaled(TimeByState& into, const TimeByState& by_state, double seconds);

// The total of the activities that match.
template <typename Match>
double total_where(const TimeByState& by_state, Match match) {
  double total = 0;
  for (const auto& [activity, amount] : by_state) total += match(activity) ? amount : 0;
  return total;
}

inline double total_in_state(const TimeByState& by_state, State state) {
  return total_where(by_state, [&](const Activity& activity) { return activity.state == state; });
}

}  // namespace whystall
