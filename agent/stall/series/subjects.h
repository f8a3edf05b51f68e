// The tables of subjects. A row both fills a subject's series and lists its metrics in the
// catalogue.
#pragma once

#include <array>

#include "stall/series/block_series.h"
#include "stall/series/burst_series.h"
#include "stall/series/collector_series.h"
#include "stall/series/file_wait_series.h"
#include "stall/series/gpu_series.h"
#include "stall/series/job_gpu_series.h"
#include "stall/series/job_series.h"
#include "stall/series/loss_series.h"
#include "stall/series/packet_series.h"
#include "stall/series/peer_series.h"
#include "stall/series/rdma_series.h"
#include "stall/series/remote_mount_series.h"
#include "stall/series/workload_series.h"

namespace whystall {

// Filled from settled ticks, whose stalls have been attributed.
inline constexpr auto kJobSubjects = std::to_array<const Subject*>({
    &kJobSeries,
    &kJobGpuSeries,
    &kLossSeries,
    &kWorkloadSeries,
});

// Filled from the latest tick.
inline constexpr auto kNodeSubjects = std::to_array<const Subject*>({
    &kBlockSeries,
    &kFileWaitSeries,
    &kPacketSeries,
    &kPeerSeries,
    &kRemoteMountSeries,
    &kGpuSeries,
    &kRdmaSeries,
    &kBurstSeries,
});

inline void fill_job_series(const Period& settled, Nanos now, SeriesStore& store) {
  for (const Subject* subject : kJobSubjects) subject->fill(settled, now, store);
}

inline void fill_node_series(const Period& latest, Nanos now, SeriesStore& store) {
  for (const Subject* subject : kNodeSubjects) subject->fill(latest, now, store);
  kCollectorSeries.fill(latest, now, store);  // the catalogue has it among the agent's own metrics
}

}  // namespace whystall
