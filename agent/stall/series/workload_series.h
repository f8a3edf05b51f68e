// Each job's verdict, and its scheduler's names for it.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct WorkloadSeries : Subject {
  Metric current_verdict{this, "whystall_verdict", gauge, "workload cause reason",
                         "1 for the current verdict."};
  Metric names{this, "whystall_workload_info", gauge,
               "workload hpc_job namespace pod container name owner alias",
               "1 for each job, with its scheduler's names for it."};
  Metric pods{this, "whystall_workload_pod_info", gauge, "workload namespace pod",
              "1 for each pod that has a rank of the job."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    store.clear(names, "");  // the series that takes an overflow has no owner
    store.clear(pods, "");
    for (const auto& [id, job] : tick.jobs) {
      const std::string owner = job_owner(id);
      store.note_seen(owner, now);
      store.clear(names, owner);  // a pod can come back under another name
      store.clear(pods, owner);
      const JobIdentity& it = job.identity;
      const Labels labels{id,
                          it.hpc_job,
                          it.pod.namespace_name,
                          it.pod.name,
                          it.pod.container,
                          it.name.value_or(""),
                          it.owner.value_or(""),
                          it.alias.value_or("")};
      store.at(names, labels, owner).value = 1;
      for (const auto& [pid, rank] : job.ranks) {
        if (const auto& pod = rank.placement.pod)
          store.at(pods, {id, it.pod.namespace_name, *pod}, owner).value = 1;
      }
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
