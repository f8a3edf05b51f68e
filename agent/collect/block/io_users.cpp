#include "collect/block/io_users.h"

#include <algorithm>

#include "base/text.h"

namespace whystall {

Result<IoUsers::Users> IoUsers::read(Users unsettled, Nanos now, const FindCgroup& find_cgroup) {
  // The maps have a fixed size, and cgroups and processes come and go.
  constexpr Nanos kIdleLimit = 30 * kSecond;
  Users users = std::move(unsettled);
  const auto outcome = map_.read([&](const ws_io_user_key& key, const ws_io_user& shard) {
    IoUse& use = users[{key.disk, key.id}];
    use.name = name_in(shard.name);
    use.requests += shard.requests;
    use.bytes += shard.bytes;
  });
  if (!outcome) return Failure(outcome.error());
  std::erase_if(known_, [&](const auto& entry) { return !users.contains(entry.first); });

  for (auto& [key, use] : users) {
    const auto [entry, added] = known_.try_emplace(key);
    Known& known = entry->second;
    if (added) known.cgroup = find_cgroup(key.id);
    if (added || use.requests > known.requests) known.last_active = now;
    // A run that the kernel charges between our reads of its two maps is counted twice in this
    // tick. The totals must not fall in the next.
    use.requests = known.requests = std::max(use.requests, known.requests);
    use.bytes = known.bytes = std::max(use.bytes, known.bytes);
    use.cgroup = known.cgroup;
    if (now - known.last_active > kIdleLimit) {
      for (__u32 shard = 0; shard < WS_BLOCK_SHARDS; ++shard) {
        map_.remove(ws_io_user_key{key.id, key.disk, shard});
      }
      known = {.cgroup = known.cgroup, .last_active = now};
    }
  }
  return users;
}

}  // namespace whystall
