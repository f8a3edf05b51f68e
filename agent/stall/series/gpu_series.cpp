#include "stall/series/gpu_series.h"

#include "base/maps.h"

namespace whystall {
namespace {

void record_link(const std::string& gpu, const char* which, PcieLink link, SeriesStore& store) {
  if (link.generation > 0)
    store.at(metric::kGpuLinkGeneration, {gpu, which}).value = link.generation;
  if (link.width > 0) store.at(metric::kGpuLinkWidth, {gpu, which}).value = link.width;
}

void record_calls(const std::string& job, const std::string& rank, const CudaCounters& calls,
                  const std::string& owner, SeriesStore& store) {
  const auto add = [&](const Metric& metric, std::string_view kind, double amount) {
    if (amount > 0) store.at(metric, {job, rank, std::string(kind)}, owner).value += amount;
  };
  const auto add_calls = [&](const Metric& count, const Metric& bytes, std::string_view kind,
                             const Calls& made) {
    add(count, kind, static_cast<double>(made.count));
    add(bytes, kind, static_cast<double>(made.bytes));
  };
  for (std::size_t i = 0; i < calls.copies.size(); ++i) {
    add_calls(metric::kCudaCalls, metric::kCudaBytes, "copy_" + std::string(kCopyDirections[i]),
              calls.copies[i]);
  }
  add_calls(metric::kCudaCalls, metric::kCudaBytes, "sync", {calls.syncs});
  add_calls(metric::kCudaCalls, metric::kCudaBytes, "file_read", calls.file_reads);
  for (std::size_t i = 0; i < calls.collectives.size(); ++i)
    add_calls(metric::kNcclCalls, metric::kNcclBytes, kCollectives[i], calls.collectives[i]);
  add(metric::kCudaSeconds, "copy_to_device", to_seconds(calls.copying));
  add(metric::kCudaSeconds, "sync", to_seconds(calls.syncing));
  add(metric::kCudaSeconds, "file_read", to_seconds(calls.reading_files));
}

}  // namespace

void record_gpus(const Period& period, Nanos now, SeriesStore& store) {
  // What cannot be read now is absent, and comes back with its total.
  for (const Metric* metric :
       {&metric::kGpuInfo, &metric::kGpuLinkGeneration, &metric::kGpuLinkWidth,
        &metric::kGpuPcieBytes, &metric::kGpuPcieReplays, &metric::kGpuThrottled}) {
    store.clear(*metric);
  }
  for (const auto& [index, counters] : period.node.gpu.devices) {
    const std::string gpu = std::to_string(index);
    if (!counters.uuid.empty())
      store.at(metric::kGpuInfo, {gpu, counters.uuid, counters.model}).value = 1;
    if (counters.sampled > 0) {
      const std::string owner = "gpu " + gpu;
      store.note_seen(owner, now);
      store.at(metric::kGpuSeconds, {gpu, "busy"}, owner).value += to_seconds(counters.busy);
      store.at(metric::kGpuSeconds, {gpu, "idle"}, owner).value +=
          to_seconds(counters.sampled - counters.busy);
    }
    record_link(gpu, "current", counters.link, store);
    record_link(gpu, "best", counters.best_link, store);
    for (const auto& [direction, count] : counters.pcie_bytes.named)
      store.at(metric::kGpuPcieBytes, {gpu, direction}).value = static_cast<double>(count.total);
    for (const auto& [name, count] : counters.pcie_errors.named)
      store.at(metric::kGpuPcieReplays, {gpu}).value = static_cast<double>(count.total);
    for (const auto& [reason, count] : counters.throttled.named)
      store.at(metric::kGpuThrottled, {gpu, reason}).value =
          to_seconds(static_cast<Nanos>(count.total));
  }
}

void record_job_gpus(const JobPeriod& job, const std::string& owner, SeriesStore& store) {
  const std::string& id = job.identity.id;
  store.clear(metric::kRankGpu, owner);
  bool has_copy_times = false;
  for (const auto& [pid, rank] : job.ranks) {
    const std::string number = std::to_string(rank.label);
    for (const GpuIndex gpu : rank.gpu.gpus)
      store.at(metric::kRankGpu, {id, number, std::to_string(gpu)}, owner).value = 1;
    record_calls(id, number, rank.gpu.calls, owner, store);
    has_copy_times |= rank.gpu.has_copy_times();
  }

  const JobGpus& gpus = job.gpus;
  if (gpus.measured <= 0) return;
  store.at(metric::kJobGpuSeconds, {id}, owner).value += gpus.measured;
  store.at(metric::kGpuLostSeconds, {id}, owner).value += gpus.all_lost();
  store.at(metric::kGpuOtherIdleSeconds, {id}, owner).value += gpus.idle_otherwise;
  store.at(metric::kGpuHopLostSeconds, {id, "checkpoint"}, owner).value += gpus.lost_saving;
  std::map<Hop, double> hops{{Hop::endpoint, 0}, {Hop::ingest, 0}, {Hop::unattributed, 0}};
  if (has_copy_times) hops[Hop::gpu_transfer];
  add_all(hops, gpus.lost);
  for (const auto& [hop, seconds] : hops)
    store.at(metric::kGpuHopLostSeconds, {id, std::string(name_of(hop))}, owner).value += seconds;
}

}  // namespace whystall
