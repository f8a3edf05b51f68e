#pragma once

#include <map>
#include <set>

#include "frame/frame.h"

namespace whystall {

// The processes that are watched only because a job waits for them. Each is let go once no job has
// for a while, or when no job is left.
class Outsiders {
 public:
  static constexpr std::size_t kMost = 32;
  static constexpr Nanos kKeptFor = 30 * kSecond;

  // Returns those that are not watched yet, as far as there is room.
  std::set<Pid> want(const std::set<Pid>& processes, Nanos now);
  // Forgets those that have exited, or have turned out to be of a job.
  void follow(const Frame& frame);
  std::set<Pid> unwanted(Nanos now) const;

 private:
  std::map<Pid, Nanos> wanted_at_;
  bool has_jobs_ = false;
};

}  // namespace whystall
