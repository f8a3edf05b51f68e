#pragma once

#include "stall/job_listing.h"
#include "stall/model/job_summary.h"
#include "stall/report/job_life.h"

namespace whystall {

// Adds up each job for as long as it runs, in memory that does not grow with that time.
class JobTotals {
 public:
  void add(const Period& settled, double threshold = kDefaultThreshold);
  // Slurm jobs are kept for longer: their script goes on after training, and may train again.
  void forget_ended(Nanos keep);

  std::vector<JobListing> listings() const;  // those that stalled most first, and then the latest
  // By its ID.
  std::optional<JobSummary> summary_of(const std::string& job, double threshold,
                                       const std::optional<Owner>& owner = {}) const;

 private:
  struct Job {
    JobListing listing;
    Span unix_span;
    Nanos last_seen = 0;
    JobLife life;
    std::map<Reason, double> lost_in_stalls;
  };

  void add_evidence(const Period& settled, double threshold);
  void keep_fair_part();

  // By owner too, so that nobody adds to another's job by taking its ID.
  std::map<Claimant, Job> jobs_;
  Nanos now_ = 0;
};

}  // namespace whystall
