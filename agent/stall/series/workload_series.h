// Each job's verdict, and its scheduler's names for it.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct WorkloadSeries : Subject {
  Metric current_verdict{this, "whystall_verdict", gauge, "workload cause reason",
                         "1 for the current verdict."};
  Metric names{this, "whystall_workload_info", gauge, "workload hpc_job namespace pod container",
               "1 for each job, with its scheduler's names for it."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    store.clear(names, "");  // the series that takes an overflow has no owner
    for (const auto& [id, job] : tick.jobs) {
      const std::string owner = job_owner(id);
      store.note_seen(owner, now);
      store.clear(names, owner);  // a pod can come back under another name
      const Pod& pod = job.identity.pod;
      const Labels labels{id, job.identity.hpc_job, pod.namespace_name, pod.name, pod.container};
      store.at(names, labels, owner).value = 1;
    }
  }

  // A verdict is drawn from a window of ticks. These replace the earlier ones.
  void fill_verdicts(const std::map<std::string, Verdict>& by_job, SeriesStore& store) const {
    store.clear(current_verdict);
    for (const auto& [job, verdict] : by_job) {
      const Labels labels{job, std::string(verdict.cause()),
                          std::string(verdict.reason().value_or(""))};
      store.at(current_verdict, labels, job_owner(job)).value = 1;
    }
  }
};

inline constexpr WorkloadSeries kWorkloadSeries;

}  // namespace whystall
