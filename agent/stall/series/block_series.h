// Block devices, and the cgroups that use them.
#pragma once

#include "base/maps.h"
#include "stall/series/subject.h"

namespace whystall {

struct BlockSeries : Subject {
  Metric latency{this, "whystall_block_latency_seconds", histogram, "device op stage",
                 "Time that block requests spent in the queue and in the device."};
  Metric requests{this, "whystall_block_requests_total", counter, "device op",
                  "Block requests completed."};
  Metric bytes{this, "whystall_block_bytes_total", counter, "device op",
               "Bytes in completed block requests."};
  Metric errors{this, "whystall_block_errors_total", counter, "device op",
                "Block requests that failed."};
  Metric in_flight{this, "whystall_block_in_flight_requests", gauge, "device op",
                   "Reads and writes issued to the device and not yet completed."};
  Metric owner_bytes{this, "whystall_block_owner_bytes_total", counter, "device cgroup",
                     "Bytes read and written, by the cgroup that the kernel charged."};
  Metric members{this, "whystall_block_member_info", gauge, "device member",
                 "1 for each disk that a device-mapper or md device is stacked on."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    const NodeCounters& node = tick.node;
    store.clear({&in_flight, &members});
    for (const auto& [id, disk] : node.disks) {
      fill_disk(disk, now, store);
      for (const DeviceId member : disk.members) {
        if (const DiskCounters* known = find_in(node.disks, member))
          store.at(members, {disk.name, known->name}).value = 1;
      }
    }
    for (const auto& [key, use] : node.io_owners) {
      const DiskCounters* disk = find_in(node.disks, key.disk);
      if (!disk) continue;
      const std::string cgroup = use.cgroup.empty() ? "unattributed" : use.cgroup;
      const std::string owner = "cgroup " + cgroup + " on " + disk->name;
      store.note_seen(owner, now);
      store.at(owner_bytes, {disk->name, cgroup}, owner).value += static_cast<double>(use.bytes);
    }
  }

 private:
  void fill_disk(const DiskCounters& disk, Nanos now, SeriesStore& store) const {
    const std::string owner = "disk " + disk.name;
    store.note_seen(owner, now);
    for (std::size_t i = 0; i < disk.ops.size(); ++i) {
      const BlockOpCounters& op = disk.ops[i];
      if (op.requests == 0 && op.bytes == 0) continue;
      const std::string name(kBlockOpNames[i]);
      const auto add = [&](const Metric& metric, std::uint64_t amount) {
        store.at(metric, {disk.name, name}, owner).value += static_cast<double>(amount);
      };
      add(requests, op.requests);
      add(bytes, op.bytes);
      add(errors, op.errors);
      for (const auto& [stage, latencies] :
           {std::pair{"queue", &op.queue}, {"device", &op.device}}) {
        if (latencies->buckets.empty()) continue;
        store.at(latency, {disk.name, name, stage}, owner).histogram += *latencies;
      }
    }
    if (!disk.ever_used && disk.reads_in_flight + disk.writes_in_flight == 0) return;
    store.at(in_flight, {disk.name, "read"}).value = static_cast<double>(disk.reads_in_flight);
    store.at(in_flight, {disk.name, "write"}).value = static_cast<double>(disk.writes_in_flight);
  }
};

inline constexpr BlockSeries kBlockSeries;

}  // namespace whystall
