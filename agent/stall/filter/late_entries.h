#pragma once

#include <map>

#include "base/maps.h"
#include "frame/arithmetic.h"
#include "frame/node.h"

namespace whystall {

// An entry that is new in a table counts from zero. One that only comes into a job's view, as when
// the job first reads from a mount that others use, has a past, which is taken off here.
class LateEntries {
 public:
  // `before` is all of the last frame's counters, and `visible` the job's part of this one's.
  void rebase(const NodeCounters& before, NodeCounters& visible) {
    file_waits_.rebase(before.file_waits, visible.file_waits);
    peers_.rebase(before.remote.peers, visible.remote.peers);
    flows_.rebase(before.remote.flows, visible.remote.flows);
    probes_.rebase(before.remote.probes, visible.remote.probes);
    rpc_.rebase(before.remote.rpc, visible.remote.rpc);
    fuse_.rebase(before.remote.fuse, visible.remote.fuse);
    interfaces_.rebase(before.packets.interfaces, visible.packets.interfaces);
    drops_.rebase(before.packets.drops, visible.packets.drops);
    retransmits_.rebase(before.packets.retransmits, visible.packets.retransmits);
  }

 private:
  template <typename Table>
  struct Pasts {
    std::map<typename Table::key_type, std::optional<typename Table::mapped_type>> of_entries;

    void rebase(const Table& before, Table& visible) {
      std::erase_if(of_entries, [&](const auto& entry) { return !visible.contains(entry.first); });
      for (auto& [key, value] : visible) {
        const auto [past, is_new] = of_entries.try_emplace(key);
        if (const auto* earlier = is_new ? find_in(before, key) : nullptr) past->second = *earlier;
        if (past->second) fields::subtract(value, *past->second);
      }
    }
  };

  Pasts<decltype(NodeCounters::file_waits)> file_waits_;
  Pasts<decltype(RemoteCounters::peers)> peers_;
  Pasts<decltype(RemoteCounters::flows)> flows_;
  Pasts<decltype(RemoteCounters::probes)> probes_;
  Pasts<decltype(RemoteCounters::rpc)> rpc_;
  Pasts<decltype(RemoteCounters::fuse)> fuse_;
  Pasts<decltype(PacketCounters::interfaces)> interfaces_;
  Pasts<decltype(PacketCounters::drops)> drops_;
  Pasts<decltype(PacketCounters::retransmits)> retransmits_;
};

}  // namespace whystall
