// NFS calls and FUSE requests, by mount.
#pragma once

#include "metrics/series_owner.h"
#include "stall/series/subject.h"

namespace whystall {

struct RemoteMountSeries : Subject {
  Metric nfs_latency{this,
                     "whystall_nfs_latency_seconds",
                     histogram,
                     "mountpoint server op stage",
                     "Time that NFS calls took before they were sent, until the reply, and in all.",
                     at_most(768)};
  Metric fuse_latency{this,
                      "whystall_fuse_latency_seconds",
                      histogram,
                      "mountpoint op",
                      "Time that FUSE requests took.",
                      at_most(512)};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    for (const auto& [key, calls] : tick.node.remote.rpc) {
      const std::string mount = tick.mount_name(key.filesystem);
      const SeriesOwner owner(store, "mount " + mount, now);
      for (const auto& [stage, latencies] : calls.stages())
        owner.add(nfs_latency, {mount, calls.server.name(), key.operation, stage}, *latencies);
    }
    for (const auto& [key, latencies] : tick.node.remote.fuse) {
      const std::string mount = tick.mount_name(key.filesystem);
      SeriesOwner(store, "mount " + mount, now)
          .add(fuse_latency, {mount, key.operation}, latencies);
    }
  }
};

inline constexpr RemoteMountSeries kRemoteMountSeries;

}  // namespace whystall
