#pragma once

#include "stall/job_listing.h"
#include "stall/model/job_summary.h"
#include "stall/period.h"
#include "stall/verdict/verdict.h"

namespace whystall {

// Adds up each job for as long as it runs, in memory that does not grow with that time.
class JobTotals {
 public:
  void add(const Period& settled);
  // Keeps each reason's evidence and advice from the window in which it cost most.
  void explain(const std::map<std::string, Verdict>& verdicts);
  // The jobs for which explain() is worth the cost of evidence: a reason is new, or costs clearly
  // more than ever before. Only a few at a time get fixes too.
  std::map<std::string, Fixes> wanting_words(const std::map<std::string, Verdict>& verdicts) const;
  // Slurm jobs are kept for longer: their script goes on after training, and may train again.
  void forget_ended(Nanos keep);

  std::vector<JobListing> listings() const;  // the latest first
  // By its ID or its Slurm number.
  std::optional<JobSummary> summary_of(const std::string& job, double threshold,
                                       std::optional<UserId> user = {}) const;

 private:
  struct Rank {
    RankTotals totals;
    std::map<Hop, double> hops;
    std::map<Reason, double> lost;
    std::map<TimePart, double> parts;
    double seconds_in_doubt = 0;  // of its health
    Cause doubt;

    void add(const RankPeriod& tick);
  };
  struct Job {
    JobSummary summary;  // without the worst rank's figures, which summary_of() adds
    JobListing listing;
    Nanos last_seen = 0;
    std::map<std::uint32_t, Rank> ranks;
    Rank together;
    std::map<Reason, Cause> words;
  };

  void keep_fair_part();

  // By user too, so that nobody adds to another's job by taking its ID.
  std::map<Claimant, Job> jobs_;
  std::map<std::string, UserId> latest_users_;  // of the jobs that run
  Nanos now_ = 0;
};

}  // namespace whystall
