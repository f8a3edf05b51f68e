// Waits on files, by mount.
#pragma once

#include "base/maps.h"
#include "stall/series/subject.h"

namespace whystall {

struct FileWaitSeries : Subject {
  Metric wait_seconds{this, "whystall_fs_wait_seconds", histogram, "mountpoint fstype op",
                      "Sleeps of watched threads on files, whether or not they stalled a trainer."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    for (const auto& [key, waits] : tick.node.file_waits) {
      const Mount* mount = find_in(tick.mounts, key.filesystem);
      if (!mount) continue;
      const std::string owner = "mount " + mount->point;
      store.note_seen(owner, now);
      const Labels labels{mount->point, mount->type, std::string(file_op_name(key.kind))};
      store.at(wait_seconds, labels, owner).histogram += waits;
    }
  }
};

inline constexpr FileWaitSeries kFileWaitSeries;

}  // namespace whystall
