// Divides the scheduler's and the stacks' hooks among the jobs, through the kernel's table of
// whystall/shares.h.
//
// A job may always use its even share, so that a sudden stall is seen in full. It may also use what
// the others left unused in the last tick. All of them together can therefore take twice the
// capacity, for one tick.
#pragma once

#include <array>
#include <map>
#include <span>

#include "base/shares.h"
#include "frame/frame.h"
#include "whystall/shares.h"

namespace whystall {

// Of the whole node. A larger one runs more threads, and can spare more for watching them.
struct Capacity {
  double threads = 0;
  std::array<double, WS_RESOURCES> each_second{};
  std::uint32_t ring_bytes = 0;  // about a quarter of a second of those

  static Capacity for_cpus(std::size_t cpus);
};

class JobShares {
 public:
  using Slot = std::uint32_t;

  JobShares(std::span<ws_share> table, Capacity capacity) : table_(table), capacity_(capacity) {}

  void set_capacity(Capacity capacity) { capacity_ = capacity; }

  // Where processes go until it is known which job they are of.
  Slot slot_for_newcomers(UserId user) { return slot_of({user}); }

  // Before each pass of the iterator. Returns whether a job has threads that are not watched.
  bool begin_pass();

  // After each frame. Notes in it what was left out, and sets the limits for the next tick. Returns
  // the processes that are in the wrong slot, with the right one.
  std::map<Pid, Slot> settle(const std::map<Pid, Claimant>& claimants, Frame& frame);

 private:
  struct Account {
    Claimant claimant;
    int unused_ticks = 0;
    double threads = 0;                          // that it has, watched or not
    std::array<double, WS_RESOURCES> demands{};  // a second
    std::array<std::uint64_t, WS_RESOURCES> spent{};
    std::uint64_t dropped = 0;
    Thinning thinning;
    bool is_new = true;
  };

  Slot slot_of(const Claimant& claimant);
  std::uint64_t read_use(Slot slot, Account& account, double seconds);
  void free_unused();
  template <typename Demand>
  std::map<Slot, double> limits_of(double capacity, Demand demand) const;
  void set_rooms();
  void set_allowances(double seconds);

  std::span<ws_share> table_;
  Capacity capacity_;
  std::map<Slot, Account> accounts_;
  std::map<Claimant, Slot> slots_;
  Nanos settled_at_ = 0;
};

}  // namespace whystall
