#include "base/shares.h"

#include <algorithm>
#include <numeric>

#include "base/maps.h"

namespace whystall {
namespace {

template <typename Key>
std::map<Key, double> fill_evenly(double capacity, const std::map<Key, double>& demands) {
  auto waiting = largest_first(demands);
  std::map<Key, double> shares;
  for (; !waiting.empty(); waiting.pop_back()) {
    const auto& [key, demand] = waiting.back();
    capacity -= shares[key] = std::min(demand, capacity / static_cast<double>(waiting.size()));
  }
  for (auto& [key, part] : shares) part += capacity / static_cast<double>(shares.size());
  return shares;
}

}  // namespace

std::map<Claimant, double> divide_fairly(double capacity,
                                         const std::map<Claimant, double>& demands) {
  std::map<UserId, double> of_users;
  std::map<UserId, std::map<Claimant, double>> of_jobs;
  for (const auto& [claimant, demand] : demands) {
    of_users[claimant.user] += demand;
    of_jobs[claimant.user][claimant] = demand;
  }
  std::map<Claimant, double> shares;
  for (const auto& [user, part] : fill_evenly(capacity, of_users))
    shares.merge(fill_evenly(part, of_jobs[user]));
  return shares;
}

std::vector<bool> grant_fairly(std::size_t capacity, const std::vector<Claim>& claims) {
  std::vector<std::size_t> order(claims.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::size_t> turns(claims.size());
  const auto sort_by_turns = [&] {
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return turns[i]; });
  };

  // A job's first claim comes before any other job's second.
  std::map<Claimant, std::size_t> of_jobs;
  for (const std::size_t i : order) {
    std::size_t& held = of_jobs[claims[i].claimant];
    turns[i] = std::exchange(held, held + claims[i].size);
  }
  sort_by_turns();
  // Among users, the next is the one that would then hold least.
  std::map<UserId, std::size_t> of_users;
  for (const std::size_t i : order) turns[i] = of_users[claims[i].claimant.user] += claims[i].size;
  sort_by_turns();

  std::vector<bool> granted(claims.size());
  for (const std::size_t i : order) {
    granted[i] = claims[i].size <= capacity;
    if (granted[i]) capacity -= claims[i].size;
  }
  return granted;
}

}  // namespace whystall
