#pragma once

#include "host/disks.h"

namespace whystall {

// Keeps each disk's requests and bytes whole when the hooks miss some of a tick, by taking that
// tick from the kernel's own counts.
class DiskTotals {
 public:
  // `disks` has what the hooks have counted, and gets what they have missed.
  void fill_in(const std::map<DeviceId, Completed>& by_kernel, bool hooks_missed_some,
               std::map<DeviceId, DiskCounters>& disks);

 private:
  struct Counts {
    Completed by_kernel;
    Completed total;
    Completed by_hooks;
  };
  std::map<DeviceId, Counts> disks_;
};

}  // namespace whystall
