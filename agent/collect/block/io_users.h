#pragma once

#include <functional>
#include <map>

#include "collect/bpf/sparse_map.h"
#include "frame/node.h"
#include "whystall/block.h"

namespace whystall {

// Reads a map of cgroups or processes that use disks, and frees the entries of idle ones.
class IoUsers {
 public:
  // Called once for each new user.
  using FindCgroup = std::function<std::string(std::uint64_t id)>;

  using Users = std::map<IoUserKey, IoUse>;

  IoUsers(const bpf_map* map, __u64& additions) : map_(map, additions) {}

  // `unsettled` is what the kernel has counted but not yet put in the map.
  Result<Users> read(Users unsettled, Nanos now, const FindCgroup& find_cgroup);

 private:
  struct Known {
    std::string cgroup;
    std::uint64_t requests = 0;
    std::uint64_t bytes = 0;
    Nanos last_active = 0;
  };
  SparseMap<ws_io_user_key, ws_io_user> map_;
  std::map<IoUserKey, Known> known_;
};

}  // namespace whystall
