// The running totals of waits on files, for each pair of filesystem and kind of wait. The kernel's
// map is preallocated, so each place in it costs memory even while empty. It therefore holds only
// the pairs in use, and the totals of the others are kept here.
#pragma once

#include <map>

#include "collect/bpf/idle_entries.h"
#include "frame/node.h"

namespace whystall {

class FileWaitTotals {
 public:
  static constexpr std::size_t kMostIdlePairs = 1024;

  // Starts a tick's table with the waits that have left the kernel.
  void begin(NodeCounters& node) const { node.file_waits = moved_out_; }

  // Adds an entry of the kernel's map. Returns false if that must now be removed.
  bool add(const FileWaitKey& key, const Histogram& waits, Nanos now, NodeCounters& node) {
    const Histogram& total = node.file_waits[key] += waits;
    if (!idle_.has_expired(key, waits.count(), now)) return true;
    if (moved_out_.size() < kMostIdlePairs || moved_out_.contains(key)) {
      moved_out_[key] = total;
    } else {
      node.file_waits.erase(key);  // if it comes back, it counts from zero
    }
    return false;
  }

 private:
  // A wait that ends between reading an entry and removing it is not counted. After so long a rest
  // that is very unlikely.
  static constexpr Nanos kIdleLimit = 5 * kSecond;

  std::map<FileWaitKey, Histogram> moved_out_;
  IdleEntries<FileWaitKey> idle_{kIdleLimit};
};

}  // namespace whystall
