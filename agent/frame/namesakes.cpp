#include "frame/namesakes.h"

#include <algorithm>

#include "frame/identity.h"

namespace whystall {

std::set<Pid> find_namesakes(std::vector<NameClaim> claims, std::map<std::string, UserId> owners) {
  std::erase_if(claims, [](const NameClaim& claim) { return !claim.facts->user; });
  std::set<UserId> users;
  for (const auto& [name, owner] : owners) users.insert(owner);
  for (const NameClaim& claim : claims) users.insert(claim.facts->user.value_or(0));
  if (users.size() < 2) return {};

  std::ranges::stable_sort(claims, {},
                           [](const NameClaim& claim) { return claim.leader->started; });
  std::vector<const NameClaim*> in_doubt;
  for (const NameClaim& claim : claims) {
    const auto identity = identify_job(*claim.facts);
    if (identity && is_vouched_for(*identity, *claim.facts)) {
      owners.try_emplace(claim.name, claim.facts->user.value_or(0));
    } else {
      in_doubt.push_back(&claim);
    }
  }
  std::set<Pid> namesakes;
  for (const NameClaim* claim : in_doubt) {
    const UserId user = claim->facts->user.value_or(0);
    if (owners.try_emplace(claim->name, user).first->second != user)
      namesakes.insert(claim->leader->pid);
  }
  return namesakes;
}

}  // namespace whystall
