// The node's GPUs.
#pragma once

#include "stall/series/subject.h"

namespace whystall {

struct GpuSeries : Subject {
  Metric names{this, "whystall_gpu_info", gauge, "gpu uuid model", "1 for each GPU."};
  Metric seconds{this, "whystall_gpu_seconds_total", counter, "gpu state",
                 "Time that a GPU was busy with any kernel, or idle."};
  Metric pcie_bytes{this,
                    "whystall_gpu_pcie_bytes_total",
                    counter,
                    "gpu direction",
                    "Bytes that a GPU sent and received over PCIe.",
                    kDeviceTotal};
  Metric pcie_replays{this,  "whystall_gpu_pcie_replays_total",         counter,
                      "gpu", "PCIe packets that had to be sent again.", kDeviceTotal};
  Metric link_generation{
      this, "whystall_gpu_pcie_generation", gauge, "gpu link",
      "The generation of a GPU's current link, and of the best that it can have."};
  Metric link_width{this, "whystall_gpu_pcie_lanes", gauge, "gpu link",
                    "The width of those links."};
  Metric throttled{this,         "whystall_gpu_throttled_seconds_total",   counter,
                   "gpu reason", "Time that a GPU's clock was held down.", kDeviceTotal};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    // A value that cannot be read in this tick has no series. These counters are the GPU's own
    // totals, so clearing them loses nothing.
    store.clear({&names, &link_generation, &link_width, &pcie_bytes, &pcie_replays, &throttled});
    for (const auto& [index, counters] : tick.node.gpu.devices) {
      const std::string gpu = std::to_string(index);
      if (!counters.uuid.empty()) store.at(names, {gpu, counters.uuid, counters.model}).value = 1;
      if (counters.sampled > 0) {
        const std::string owner = "gpu " + gpu;
        store.note_seen(owner, now);
        store.at(seconds, {gpu, "busy"}, owner).value += to_seconds(counters.busy);
        store.at(seconds, {gpu, "idle"}, owner).value +=
            to_seconds(counters.sampled - counters.busy);
      }
      fill_link(gpu, "current", counters.link, store);
      fill_link(gpu, "best", counters.best_link, store);
      for (const auto& [direction, count] : counters.pcie_bytes.named)
        store.at(pcie_bytes, {gpu, direction}).value = static_cast<double>(count.total);
      for (const auto& [name, count] : counters.pcie_errors.named)
        store.at(pcie_replays, {gpu}).value = static_cast<double>(count.total);
      for (const auto& [reason, count] : counters.throttled.named)
        store.at(throttled, {gpu, reason}).value = to_seconds(static_cast<Nanos>(count.total));
    }
  }

 private:
  void fill_link(const std::string& gpu, const char* which, PcieLink link,
                 SeriesStore& store) const {
    if (link.generation > 0) store.at(link_generation, {gpu, which}).value = link.generation;
    if (link.width > 0) store.at(link_width, {gpu, which}).value = link.width;
  }
};

inline constexpr GpuSeries kGpuSeries;

}  // namespace whystall
