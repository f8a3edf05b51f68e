// A report with its course over time, for the views that draw charts.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/numbers.h"
#include "frame/histogram.h"
#include "stall/model/report.h"

namespace whystall {

enum class SourceKind : std::uint8_t { mount, device, peer, interface };

// Names one latency histogram: a source, such as a disk, and an aspect, such as its reads.
struct SourceKey {
  SourceKind kind = SourceKind::mount;
  std::string name;
  std::string aspect;

  auto operator<=>(const SourceKey&) const = default;
};

using Latencies = std::map<SourceKey, Histogram>;

// Seconds, of the job as a whole.
struct JobMoment {
  double observed = 0;
  double lost = 0;
  std::map<Hop, double> stalled;
  double saving = 0;
  double overhead = 0;
  double unexplained = 0;
  Portion gpu_idle;
};

// One tick, or a few.
struct Moment {
  Span span;
  Nanos unix_end = 0;
  std::map<std::string, JobMoment> jobs;
  Latencies latencies;
  std::map<GpuIndex, Portion> gpu_busy;
  std::map<RdmaPortKey, Portion> rdma_bytes;  // over seconds
  std::map<std::string, bool> events;         // on the fabric; true for a finding
};

struct Overview {
  Report report;
  Span span;  // that the report covers
  Latencies latencies;
  std::deque<Moment> moments;
};

}  // namespace whystall
