#include "stall/job_listing.h"

#include <algorithm>

namespace whystall {

void JobListing::update(const JobPeriod& job) {
  // A Job whose pods fail makes new ones without end.
  constexpr std::size_t kMostPodsListed = 32;
  identity = job.identity;
  owner = job.owner();
  if (pods.size() > std::max(kMostPodsListed, job.ranks.size())) pods.clear();
  for (const auto& [pid, rank] : job.ranks) {
    if (rank.placement.pod) pods.insert(*rank.placement.pod);
  }
}

bool JobListing::is_called(const std::string& name) const {
  return exact_name(name, identity) || std::ranges::any_of(pods, [&](const std::string& pod) {
           return exact_name(name, identity, {.pod = pod}).has_value();
         });
}

Result<std::vector<std::string>> exact_names_among(const std::vector<JobListing>& jobs,
                                                   const std::optional<Owner>& owner,
                                                   std::vector<std::string> names) {
  NameChoice choice(std::move(names));
  for (const JobListing& job : jobs) {
    if (owner && job.owner != *owner) continue;
    choice.consider(job.identity);
    for (const std::string& pod : job.pods) choice.consider(job.identity, {.pod = pod});
  }
  return choice.exact_names();
}

}  // namespace whystall
