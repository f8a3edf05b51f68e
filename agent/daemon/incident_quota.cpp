#include "daemon/incident_quota.h"

#include <algorithm>

#include "base/maps.h"

namespace whystall {
namespace {

constexpr Nanos kQuotaPeriod = 3600 * kSecond;
// Each step must be a large one, or a stream of similar stalls would all be saved in turn.
constexpr double kFarLarger = 1.5;

std::string trouble_in(const Spell& spell) {
  return std::to_string(spell.claimant().user) + "\n" + spell.job + "\n" + spell.cause + "\n" +
         spell.reason + "\n" + spell.subject;
}

}  // namespace

bool IncidentQuota::make_room_for(const Place& wanted) {
  if (places_.size() < per_hour_) return true;
  if (places_.empty()) return false;
  std::map<UserId, std::size_t> of_users;
  std::map<Claimant, std::size_t> of_jobs;
  for (const Place& place : places_) {
    ++of_users[place.claimant.user];
    ++of_jobs[place.claimant];
  }
  const std::size_t of_user = of_users[wanted.claimant.user];
  const std::size_t of_job = of_jobs[wanted.claimant];
  const auto may_go = [&](const Place& place) {
    if (place.claimant.user != wanted.claimant.user)
      return of_users[place.claimant.user] > of_user + 1;
    return of_jobs[place.claimant] > of_job + 1 ||
           (of_job == 0 && wanted.lost_seconds > kFarLarger * place.lost_seconds);
  };
  const auto weakest = std::ranges::max_element(places_, {}, [&](const Place& place) {
    return std::tuple(may_go(place), of_users[place.claimant.user], of_jobs[place.claimant],
                      -place.lost_seconds);
  });
  if (!may_go(*weakest)) return false;
  places_.erase(weakest);
  return true;
}

IncidentQuota::Answer IncidentQuota::admit(const Spell& spell, Nanos now) {
  std::erase_if(places_, [&](const Place& place) { return place.time <= now - kQuotaPeriod; });
  std::erase_if(troubles_, [&](const auto& entry) { return entry.second <= now - repeat_after_; });
  if (troubles_.contains(trouble_in(spell))) return Answer::repeat;
  const Place wanted{now, spell.claimant(), spell.lost_seconds};
  if (!make_room_for(wanted)) return Answer::over_share;
  places_.push_back(wanted);
  troubles_[trouble_in(spell)] = now;
  return Answer::granted;
}

void IncidentQuota::allow_repeat(const Spell& spell) { troubles_.erase(trouble_in(spell)); }

}  // namespace whystall
