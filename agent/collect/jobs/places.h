#pragma once

#include <set>

#include "base/maps.h"
#include "base/shares.h"
#include "base/time.h"

namespace whystall {

// A few places for things that are costly to watch. What holds one keeps it, unless a job with
// fewer wants one.
template <typename Key>
class Places {
 public:
  using Wishes = std::vector<std::pair<Key, Claimant>>;  // each job's best first

  explicit Places(std::size_t count) : count_(count) {}

  bool contains(Key key) const { return held_.contains(key); }

  // Returns those that got a place just now.
  std::set<Key> want(const Wishes& wishes, Nanos now) {
    std::vector<std::pair<Key, Holder>> asking(held_.begin(), held_.end());
    for (const auto& [key, claimant] : wishes) {
      const auto holder = std::ranges::find(asking, key, &std::pair<Key, Holder>::first);
      (holder != asking.end() ? *holder : asking.emplace_back()) = {key, {claimant, now}};
    }
    std::vector<Claim> claims;
    claims.reserve(asking.size());
    for (const auto& [key, holder] : asking) claims.push_back({holder.claimant});
    const std::vector<bool> granted = grant_fairly(count_, claims);

    const auto before = std::exchange(held_, {});
    std::set<Key> added;
    for (std::size_t i = 0; i < asking.size(); ++i) {
      if (!granted[i]) continue;
      held_.insert(asking[i]);
      if (!before.contains(asking[i].first)) added.insert(asking[i].first);
    }
    return added;
  }

  // Frees the places for which should_go(key, when it was last wanted) is true.
  template <typename ShouldGo>
  void drop_if(ShouldGo should_go) {
    std::erase_if(held_,
                  [&](const auto& one) { return should_go(one.first, one.second.wanted_at); });
  }

 private:
  struct Holder {
    Claimant claimant;
    Nanos wanted_at = 0;
  };

  std::size_t count_;
  std::map<Key, Holder> held_;
};

}  // namespace whystall
