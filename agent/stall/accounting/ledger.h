// Where one rank's time went, before any resource evidence is weighed. All times are seconds.
#pragma once

#include <compare>
#include <map>

#include "frame/histogram.h"
#include "frame/remote.h"
#include "stall/model/report.h"

namespace whystall {

enum class Doing : std::uint8_t {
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

inline constexpr Nanos kStuck = 2 * kSecond;

struct Activity {
  Doing doing = Doing::other;
  DeviceId filesystem = 0;
  DeviceId disk = 0;
  bool stuck = false;  // in one wait of kStuck or more
  PeerId peer = 0;     // of a socket

  bool is_on_file() const { return doing <= Doing::write; }
  auto operator<=>(const Activity&) const = default;
};

using Mix = std::map<Activity, double>;

struct Ledger {
  double observed = 0;

  // The trainer.
  Mix stall;  // by what the loader was doing meanwhile
  Mix checkpoint;
  double ran = 0;
  double cpu_denied = 0;   // outside the hand-off
  double other_waits = 0;  // for a GPU, other ranks or threads that are not the loader's
  std::map<Tid, double> stall_by_worker;

  // The loader, and the trainer's own file waits, during stalls or not.
  Mix work;
  std::map<Tid, WorkerTimes> worker_times;
  Mix file_wait_counts;
  Histogram file_waits;   // of input
  Histogram node_bursts;  // on a CPU or waiting for one, between two sleeps
  double longest_file_wait = 0;
  double longest_cpu_wait = 0;  // the total of the thread that waited most
  double worker_starts = 0;

  Ledger& operator+=(const Ledger& other);
};

// Adds the mix, stretched or shrunk to so many seconds.
void add_scaled(Mix& into, const Mix& mix, double seconds);

// The total of the activities that match.
template <typename Match>
double total_where(const Mix& mix, Match match) {
  double total = 0;
  for (const auto& [activity, amount] : mix) total += match(activity) ? amount : 0;
  return total;
}

inline double total_doing(const Mix& mix, Doing doing) {
  return total_where(mix, [&](const Activity& activity) { return activity.doing == doing; });
}

}  // namespace whystall
