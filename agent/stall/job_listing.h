#pragma once

#include <set>

#include "frame/job_names.h"
#include "stall/period.h"

namespace whystall {

// What it takes to find a job by name once its processes have gone.
struct JobListing {
  JobIdentity identity;
  Owner owner;
  std::set<std::string> pods;

  void update(const JobPeriod& job);
  bool is_called(const std::string& name) const;
};

// Among the jobs that an owner may see, or else among all.
Result<std::vector<std::string>> exact_names_among(const std::vector<JobListing>& jobs,
                                                   const std::optional<Owner>& owner,
                                                   std::vector<std::string> names);

}  // namespace whystall
