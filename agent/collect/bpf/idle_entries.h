#pragma once

#include <map>

#include "base/time.h"

namespace whystall {

// Says when an entry of a kernel map has been idle for long enough to give up its place. The caller
// must also keep its total, or leave it out of that frame: if it comes back, it counts from zero.
template <typename Key>
class IdleEntries {
 public:
  explicit IdleEntries(Nanos limit) : limit_(limit) {}

  // `activity` is any number that changes with use.
  bool has_expired(const Key& key, std::uint64_t activity, Nanos now) {
    const auto [entry, added] = seen_.try_emplace(key, Seen{activity, now});
    if (entry->second.activity != activity) entry->second = {activity, now};
    if (now - entry->second.since <= limit_) return false;
    seen_.erase(entry);
    return true;
  }

  void clear() { seen_.clear(); }

 private:
  struct Seen {
    std::uint64_t activity = 0;
    Nanos since = 0;
  };

  Nanos limit_;
  std::map<Key, Seen> seen_;
};

}  // namespace whystall
