#include "stall/series/seats.h"

#include "base/maps.h"
#include "stall/series/subject.h"

namespace whystall {
namespace {

// A job's size is the most series that it has of any one metric, so no metric reaches its cap while
// the sizes add up to less. The rest is room to grow within a tick.
constexpr std::size_t kSeatedSeries = MetricOptions().max_series * 15 / 16;
constexpr std::size_t kSizeOfANewJob = kReasons.size();

// A job loses its counters with its seat, so it must not come and go with each tick.
constexpr Nanos kCountsAsStalled = 60 * kSecond;

}  // namespace

void SeriesSeats::assign(const Period& tick, double threshold, SeriesStore& store) {
  std::erase_if(jobs_, [&](const auto& entry) {
    return !store.has_seen(job_owner(entry.first)) ||
           (refused_.contains(entry.first) && !tick.jobs.contains(entry.first));
  });
  const Nanos now = tick.span.end;
  const std::size_t known = jobs_.size();
  for (const auto& [id, period] : tick.jobs) {
    Job& job = jobs_[id];
    job.user = period.user;
    job.last_seen = now;
    if (period.counted().is_stalled(threshold)) job.stalled_until = now + kCountsAsStalled;
  }
  const std::size_t expected = store.largest_family() + (jobs_.size() - known) * kSizeOfANewJob;
  if (refused_.empty() && expected <= kSeatedSeries) return;

  const auto sizes = store.sizes_of_owners();
  std::vector<std::string> ids;
  ids.reserve(jobs_.size());
  for (const auto& [id, job] : jobs_) ids.push_back(id);
  std::ranges::stable_sort(ids, std::greater{}, [&](const std::string& id) {
    const Job& job = jobs_.at(id);
    return std::tuple(job.last_seen == now, job.stalled_until > job.last_seen,
                      sizes.contains(job_owner(id)), job.last_seen);
  });
  std::vector<Claim> claims;
  claims.reserve(ids.size());
  for (const std::string& id : ids) {
    Job& job = jobs_.at(id);
    if (const std::size_t* size = find_in(sizes, job_owner(id))) job.size = *size;
    claims.push_back({{job.user, id}, std::max(job.size, kSizeOfANewJob)});
  }
  const std::vector<bool> granted = grant_fairly(kSeatedSeries, claims);

  refused_.clear();
  std::set<std::string> owners;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (granted[i]) continue;
    refused_.insert(ids[i]);
    owners.insert(job_owner(ids[i]));
  }
  store.refuse(std::move(owners));
}

}  // namespace whystall
