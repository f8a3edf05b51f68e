#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/collector.h"
#include "model/node.h"
#include "model/tasks.h"

namespace whystall {

struct Mount {
  std::string point;
  std::string type;
  DeviceId disk = 0;  // the whole disk, not the partition; 0 where there is no local device

  bool is_fuse() const { return type.starts_with("fuse"); }
  bool operator==(const Mount&) const = default;
};

// One tick of raw input. Everything that whystall says is derived from a sequence of these.
struct Frame {
  Nanos time = 0;
  Nanos unix_time = 0;                // only ever shown, since the wall clock can step
  std::vector<ThreadSample> threads;  // all that are watched, and those that exited in this tick
  std::vector<Slice> slices;          // ended in this tick
  std::vector<Slice> unfinished;      // still growing; the next frame replaces them
  std::map<Pid, ProcessFacts> processes;  // new or changed
  std::map<DeviceId, Mount> mounts;       // new or changed
  NodeCounters node;
  std::vector<CollectorStatus> collectors;
};

}  // namespace whystall
