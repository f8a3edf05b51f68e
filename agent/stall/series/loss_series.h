// What each job's losses cost in GPU time, and its best fix. `whystall cluster` joins these across
// nodes.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

// Values of the label `gpus`.
inline constexpr std::string_view kMeasuredGpus = "measured";
inline constexpr std::string_view kAssumedGpus = "assumed";

struct LossSeries : Subject {
  Metric billed{this, "whystall_billed_gpu_seconds_total", counter, "workload reason gpus",
                "Time that the job's GPUs on this node have lost in any way. Where gpus is "
                "assumed they were not measured, and whole waits count."};
  Metric source_billed{this, "whystall_source_billed_gpu_seconds_total", counter,
                       "workload source gpus",
                       "The part of that which went to waiting for a device, mount or server."};
  Metric lockstep_gpus{this, "whystall_lockstep_gpus", gauge, "workload",
                       "The GPUs of the job's ranks here that are in lockstep. A rank with no "
                       "known GPU counts as one."};
  Metric rank_lost{this, "whystall_rank_lost_seconds_total", counter, "workload rank",
                   "Time that one rank has lost in any way, but for waits for other ranks."};
  Metric best_fix{this, "whystall_fix_speedup_ratio", gauge,
                  "workload reason setting from to workers request",
                  "The gain of the best fix for each reason that has been the job's verdict, or 0 "
                  "if it cannot be predicted."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override;
  // Each replaces its job's earlier fix for the same reason.
  void fill_fixes(const std::map<std::string, Verdict>& by_job, SeriesStore& store) const;
};

inline constexpr LossSeries kLossSeries;

}  // namespace whystall
