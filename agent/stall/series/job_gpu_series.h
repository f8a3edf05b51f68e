// Each job's GPU time, and its CUDA and NCCL calls.
#pragma once

#include "base/maps.h"
#include "stall/series/subject.h"

namespace whystall {

struct JobGpuSeries : Subject {
  Metric measured_seconds{this, "whystall_workload_gpu_seconds_total", counter, "workload",
                          "Time for which a job's GPUs were measured, summed over them."};
  Metric lost_seconds{
      this, "whystall_gpu_lost_seconds_total", counter, "workload",
      "Of that, the time lost to input, checkpoints, overhead or unexplained waits."};
  Metric hop_lost_seconds{this, "whystall_gpu_hop_lost_seconds_total", counter, "workload hop",
                          "The same loss by hop, with checkpoints as one."};
  Metric other_idle_seconds{this, "whystall_gpu_other_idle_seconds_total", counter, "workload",
                            "Time that a job's GPUs were idle for any other reason."};
  Metric rank_gpu{this, "whystall_rank_gpu_info", gauge, "workload rank gpu",
                  "1 for each GPU that a rank uses."};
  Metric cuda_calls{this, "whystall_cuda_calls_total", counter, "workload rank call",
                    "Copies, syncs and cuFile reads that a rank asked for."};
  Metric cuda_bytes{this, "whystall_cuda_bytes_total", counter, "workload rank call",
                    "Bytes in those calls."};
  Metric cuda_seconds{this, "whystall_cuda_seconds_total", counter, "workload rank call",
                      "Time in those calls, which includes waits for earlier kernels."};
  Metric nccl_calls{this, "whystall_nccl_calls_total", counter, "workload rank op",
                    "NCCL operations that a rank queued."};
  Metric nccl_bytes{this, "whystall_nccl_bytes_total", counter, "workload rank op",
                    "Their counts, times the size of their elements."};

  void fill(const Period& tick, Nanos now, SeriesStore& store) const override {
    store.clear(rank_gpu, "");  // the series that takes an overflow has no owner
    for (const auto& [id, job] : tick.jobs) {
      store.note_seen(job_owner(id), now);
      fill_job(job, job_owner(id), store);
    }
  }

 private:
  void fill_job(const JobPeriod& job, const std::string& owner, SeriesStore& store) const {
    const std::string& id = job.identity.id;
    store.clear(rank_gpu, owner);
    bool has_copy_times = false;
    for (const auto& [pid, rank] : job.ranks) {
      const std::string number = std::to_string(rank.label);
      for (const GpuIndex gpu : rank.gpu.gpus)
        store.at(rank_gpu, {id, number, std::to_string(gpu)}, owner).value = 1;
      fill_calls(id, number, rank.gpu.calls, owner, store);
      has_copy_times |= rank.gpu.has_copy_times();
    }

    const JobGpus& gpus = job.gpus;
    if (gpus.measured <= 0) return;
    store.at(measured_seconds, {id}, owner).value += gpus.measured;
    store.at(lost_seconds, {id}, owner).value += gpus.all_lost();
    store.at(other_idle_seconds, {id}, owner).value += gpus.idle_otherwise;
    store.at(hop_lost_seconds, {id, "checkpoint"}, owner).value += gpus.lost_saving;
    std::map<Hop, double> hops{{Hop::endpoint, 0}, {Hop::ingest, 0}, {Hop::unattributed, 0}};
    if (has_copy_times) hops[Hop::gpu_transfer];
    add_all(hops, gpus.lost);
    for (const auto& [hop, seconds] : hops)
      store.at(hop_lost_seconds, {id, std::string(name_of(hop))}, owner).value += seconds;
  }

  void fill_calls(const std::string& job, const std::string& rank, const CudaCounters& calls,
                  const std::string& owner, SeriesStore& store) const {
    const auto add = [&](const Metric& metric, std::string_view kind, double amount) {
      if (amount > 0) store.at(metric, {job, rank, std::string(kind)}, owner).value += amount;
    };
    const auto add_calls = [&](const Metric& count, const Metric& bytes, std::string_view kind,
                               const Calls& made) {
      add(count, kind, static_cast<double>(made.count));
      add(bytes, kind, static_cast<double>(made.bytes));
    };
    for (std::size_t i = 0; i < calls.copies.size(); ++i)
      add_calls(cuda_calls, cuda_bytes, "copy_" + std::string(kCopyDirections[i]), calls.copies[i]);
    add_calls(cuda_calls, cuda_bytes, "sync", {calls.syncs});
    add_calls(cuda_calls, cuda_bytes, "file_read", calls.file_reads);
    for (std::size_t i = 0; i < calls.collectives.size(); ++i)
      add_calls(nccl_calls, nccl_bytes, kCollectives[i], calls.collectives[i]);
    add(cuda_seconds, "copy_to_device", to_seconds(calls.copying));
    add(cuda_seconds, "sync", to_seconds(calls.syncing));
    add(cuda_seconds, "file_read", to_seconds(calls.reading_files));
  }
};

inline constexpr JobGpuSeries kJobGpuSeries;

}  // namespace whystall
