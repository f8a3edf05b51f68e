#include "collect/block/io_users.h"

#include "collect/bpf/maps.h"
#include "collect/bpf/names.h"
#include "whystall/block.h"

namespace whystall {

Result<std::map<IoUserKey, IoUse>> IoUsers::read(const bpf_map* map, Nanos now,
                                                 const FindCgroup& find_cgroup) {
  constexpr Nanos kIdleLimit = 30 * kSecond;
  std::map<IoUserKey, IoUse> users;
  const auto outcome = read_map<ws_io_user_key, ws_io_user>(
      map, AfterReading::keep, [&](const ws_io_user_key& key, const ws_io_user& shard) {
        IoUse& use = users[{key.disk, key.id}];
        use.name = task_name(shard.name);
        use.requests += shard.requests;
        use.bytes += shard.bytes;
      });
  if (!outcome) return Failure(outcome.error());

  for (auto& [key, use] : users) {
    const auto [entry, added] = known_.try_emplace(key);
    Known& known = entry->second;
    if (added) known.cgroup = find_cgroup(key.id);
    use.cgroup = known.cgroup;
    if (added || use.requests != known.requests) {
      known.requests = use.requests;
      known.last_active = now;
    } else if (now - known.last_active > kIdleLimit) {
      for (__u32 shard = 0; shard < WS_BLOCK_SHARDS; ++shard) {
        remove_entry(map, ws_io_user_key{key.id, key.disk, shard});
      }
      known_.erase(entry);
    }
  }
  return users;
}

}  // namespace whystall
