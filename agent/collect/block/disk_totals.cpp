#include "collect/block/disk_totals.h"

#include "base/maps.h"

namespace whystall {

void DiskTotals::fill_in(const std::map<DeviceId, Completed>& by_kernel, bool hooks_missed_some,
                         std::map<DeviceId, DiskCounters>& disks) {
  std::erase_if(disks_, [&](const auto& entry) { return !disks.contains(entry.first); });
  for (auto& [id, disk] : disks) {
    Counts now{.by_kernel = value_in(by_kernel, id)};
    Counts& before = disks_.try_emplace(id, now).first->second;
    for (std::size_t op = 0; op < disk.ops.size(); ++op) {
      now.by_hooks[op] = {disk.ops[op].requests, disk.ops[op].bytes};
      const auto source = hooks_missed_some ? &Counts::by_kernel : &Counts::by_hooks;
      for (const auto amount : {&Transfers::requests, &Transfers::bytes}) {
        const std::uint64_t later = (now.*source)[op].*amount;
        const std::uint64_t earlier = std::min((before.*source)[op].*amount, later);
        now.total[op].*amount = before.total[op].*amount + later - earlier;
      }
      disk.ops[op].requests = now.total[op].requests;
      disk.ops[op].bytes = now.total[op].bytes;
    }
    before = now;
  }
}

}  // namespace whystall
