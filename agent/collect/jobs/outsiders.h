#pragma once

#include <map>
#include <set>

#include "collect/jobs/places.h"
#include "frame/frame.h"

namespace whystall {

// The processes that are watched only because a job waits for them. Each is let go once no job has
// for a while, when no job is left, or when another job has a better claim to its place.
class Outsiders {
 public:
  static constexpr std::size_t kMost = 32;
  static constexpr Nanos kKeptFor = 30 * kSecond;

  // Returns those that are not watched yet, as far as there is room.
  std::set<Pid> want(const std::map<Pid, Claimant>& processes, Nanos now);
  // Forgets those that have exited, or have turned out to be of a job.
  void follow(const Frame& frame);
  std::set<Pid> unwanted(Nanos now);

 private:
  Places<Pid> places_{kMost};
  std::set<Pid> watched_;
  bool has_jobs_ = false;
};

}  // namespace whystall
