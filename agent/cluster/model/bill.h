// The GPU time that jobs have lost over a long window.
#pragma once

#include <compare>
#include <map>

#include "base/time.h"
#include "cluster/model/job_names.h"

namespace whystall {

// GPU-seconds.
struct GpuLoss {
  double seconds = 0;
  double assumed = 0;  // the part in which no GPU was measured, so that all of a wait counts

  // A job's first ticks are never measured, and are too few to matter.
  bool is_upper_bound() const { return assumed > 0.01 * seconds; }
  GpuLoss operator*(double factor) const { return {seconds * factor, assumed * factor}; }
  void operator+=(const GpuLoss& more) {
    seconds += more.seconds;
    assumed += more.assumed;
  }
};

struct BilledJobKey {
  std::string cluster;
  std::string workload;
  NodeId only_on;     // for an ID that is unique only on its node
  std::string owner;  // an address or a number may be someone else's on another day

  auto operator<=>(const BilledJobKey&) const = default;
};

struct BilledJob {
  JobNames names;
  std::map<std::string, GpuLoss> reasons;
  std::map<std::string, GpuLoss> servers;  // and mounts
};

// What one node has counted for its own GPUs.
struct BilledPart : BilledJob {
  double lockstep_gpus = 0;
};

// The nodes' counts for one stretch of time.
class BillSlice {
 public:
  BilledPart& at(const std::string& cluster, const std::string& workload, const NodeId& node);

  // Nodes in lockstep all lose what the worst of them does. deploy/prometheus/rules.yml does the
  // same in PromQL.
  void add_to(std::map<BilledJobKey, BilledJob>& jobs) const;

 private:
  std::map<BilledJobKey, std::map<NodeId, BilledPart>> parts_;
};

struct BillFacts {
  Nanos window = 0;
  Nanos recorded = 0;  // the part of it that came from the recording rules
  std::map<BilledJobKey, BilledJob> jobs;
};

// A disk's name, or a loopback address, means something else on each node.
bool may_be_shared(std::string_view source);

}  // namespace whystall
