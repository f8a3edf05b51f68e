#pragma once

#include <map>
#include <vector>

#include "stall/track/job.h"
#include "stall/track/task_table.h"

namespace whystall {

// Folds frames into the threads' timelines, and after each one works out the roles and jobs anew.
class Tracker {
 public:
  void add(const Frame& frame);

  // Tasks are only forgotten at the next add(), so jobs() stays valid.
  void release_before(Nanos time) { released_ = time; }

  const TaskTable& tasks() const { return tasks_; }
  const std::vector<Job>& jobs() const { return jobs_; }
  const std::map<DeviceId, Mount>& mounts() const { return mounts_; }
  std::size_t jobs_left_out() const { return jobs_left_out_; }
  // Whether the process is a part of some job other than this one.
  bool is_of_another(const Job& job, Pid pid) const;

 private:
  void keep_fair_part_of_ranks(Nanos now);

  TaskTable tasks_;
  std::vector<Job> jobs_;
  std::map<DeviceId, Mount> mounts_;
  std::size_t jobs_left_out_ = 0;
  Nanos released_ = 0;
};

}  // namespace whystall
