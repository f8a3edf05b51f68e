// The unit of recording: what all collectors saw in one tick.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/fields.h"
#include "frame/collector.h"
#include "frame/node.h"
#include "frame/stacks.h"
#include "frame/tasks.h"

namespace whystall {

struct Mount {
  std::string point;
  std::string type;
  DeviceId disk = 0;  // the whole disk, not the partition; 0 where there is no local device
  bool over_rdma = false;
  // Each container can have it at a path of its own, and `point` is any one of those.
  std::optional<std::map<MountNamespace, std::string>> points;
  std::string lustre_name;

  bool is_fuse() const { return type.starts_with("fuse"); }
  bool operator==(const Mount&) const = default;
};
FIELDS(Mount, 4, Stored<&T::point>, Stored<&T::type>, Stored<&T::disk>, Stored<&T::over_rdma>,
       Stored<&T::points>, Unstored<&T::lustre_name>)

// One tick of raw input. Everything that whystall says is derived from a sequence of these.
struct Frame {
  Nanos time = 0;
  Nanos unix_time = 0;                // for display only, since the wall clock can step
  std::vector<ThreadSample> threads;  // all that are watched, and those that exited in this tick
  std::vector<Slice> slices;          // ended in this tick
  std::vector<Slice> unfinished;      // still growing; the next frame replaces them
  std::map<Pid, ProcessFacts> processes;                        // new or changed
  std::map<DeviceId, Mount> mounts;                             // new or changed
  std::map<GpuIndex, std::vector<BusySample>> gpu_activity;     // new; it lags by up to a second
  std::map<RdmaPortKey, std::vector<RdmaSample>> rdma_samples;  // new
  NodeCounters node;
  std::vector<CollectorStatus> collectors;
  std::optional<Stacks> stacks;
};
FIELDS(Frame, 11, Stored<&T::time>, Stored<&T::unix_time>, Stored<&T::threads>, Stored<&T::node>,
       Stored<&T::collectors>, News<&T::slices>, News<&T::unfinished>, News<&T::processes>,
       News<&T::mounts>, News<&T::gpu_activity>, News<&T::rdma_samples>, News<&T::stacks>)

// Parents come before their children.
inline std::vector<const ThreadSample*> threads_by_age(const Frame& frame) {
  std::vector<const ThreadSample*> threads;
  threads.reserve(frame.threads.size());
  for (const ThreadSample& thread : frame.threads) threads.push_back(&thread);
  std::ranges::stable_sort(threads, {}, &ThreadSample::started);
  return threads;
}

}  // namespace whystall
