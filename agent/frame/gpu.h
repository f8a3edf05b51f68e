// What is recorded about GPUs, and about the calls that jobs make to CUDA.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "frame/counts.h"
#include "frame/ids.h"

namespace whystall {

using GpuIndex = std::uint32_t;  // as nvidia-smi numbers them

inline std::string gpu_name(GpuIndex index) { return "gpu" + std::to_string(index); }

// The share of a stretch of time in which any kernel ran.
struct BusySample {
  Nanos start = 0;
  Nanos end = 0;
  double busy = 0;
  std::optional<bool> lags;  // it is the driver's current figure, which may be a second old
};
FIELDS(BusySample, 3, Stored<&T::start>, Stored<&T::end>, Stored<&T::busy>, Stored<&T::lags>)

// Either number is 0 if it is not known.
struct PcieLink {
  std::uint32_t generation = 0;
  std::uint32_t width = 0;

  // The link's limit in one direction, after line coding.
  double bytes_per_second() const {
    constexpr std::array kPerLane{0.0, 0.25e9, 0.5e9, 0.985e9, 1.969e9, 3.938e9, 7.563e9, 15.125e9};
    return generation < kPerLane.size() ? kPerLane[generation] * width : 0;
  }
};
FIELDS(PcieLink, 2, Stored<&T::generation>, Stored<&T::width>)

struct GpuCounters {
  std::string uuid;
  std::string model;
  Nanos sampled = 0;  // the time that activity is known for
  Nanos busy = 0;
  std::map<Pid, std::uint64_t> processes;  // with the memory that each holds
  PcieLink link;                           // the best seen lately: an idle GPU slows its link
  PcieLink best_link;                      // the most that the GPU and its slot allow
  Counts pcie_bytes;                       // as the GPU sees them
  Counts pcie_errors;
  Counts throttled;  // nanoseconds, by reason
};
FIELDS(GpuCounters, 10, Label<&T::uuid>, Label<&T::model>, Counter<&T::sampled>, Counter<&T::busy>,
       Gauge<&T::processes>, Gauge<&T::link>, Label<&T::best_link>, Counter<&T::pcie_bytes>,
       Counter<&T::pcie_errors>, Counter<&T::throttled>)

inline constexpr std::string_view kPcieReplays = "replays";

// In the order of ws_copy_direction and ws_collective.
inline constexpr std::array<std::string_view, 4> kCopyDirections{"to_device", "to_host",
                                                                 "on_device", "inferred"};
inline constexpr std::array<std::string_view, 10> kCollectives{
    "all_reduce", "all_gather", "reduce_scatter", "all_to_all", "broadcast",
    "reduce",     "gather",     "scatter",        "send",       "receive"};

struct Calls {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};
FIELDS(Calls, 2, Counter<&T::count>, Counter<&T::bytes>)

// Of one thread, or added up. Times include the call in progress. See ws_cuda_thread.
struct CudaCounters {
  Pid pid = 0;
  std::array<Calls, kCopyDirections.size()> copies;
  std::array<Calls, kCollectives.size()> collectives;
  Calls file_reads;
  std::uint64_t syncs = 0;

  std::uint64_t serial_bytes = 0;
  std::uint64_t staged_bytes = 0;
  std::uint64_t awaited_bytes = 0;

  Nanos copying = 0;
  Nanos copying_drained = 0;  // a part of `copying`
  Nanos syncing = 0;
  Nanos reading_files = 0;

  const Calls& to_device() const { return copies[0]; }
  const Calls& inferred() const { return copies.back(); }
  std::uint64_t copy_calls() const;
  std::uint64_t collective_calls() const;
  CudaCounters& operator+=(const CudaCounters& more);
};
FIELDS(CudaCounters, 12, Label<&T::pid>, Counter<&T::copies>, Counter<&T::collectives>,
       Counter<&T::file_reads>, Counter<&T::syncs>, Counter<&T::serial_bytes>,
       Counter<&T::staged_bytes>, Counter<&T::awaited_bytes>, Counter<&T::copying>,
       Counter<&T::copying_drained>, Counter<&T::syncing>, Counter<&T::reading_files>)

// The probes in one process.
struct CudaProbes {
  std::set<std::string> libraries;  // file names
  bool see_copies = false;
  bool timed = false;                    // calls are timed too
  std::string obstacle;                  // why a library is not probed, or calls are not timed
  std::optional<Nanos> all_timed_since;  // its last library was probed, or a call went untimed
};
FIELDS(CudaProbes, 4, Stored<&T::libraries>, Stored<&T::see_copies>, Stored<&T::timed>,
       Stored<&T::obstacle>, Stored<&T::all_timed_since>)

struct GpuSide {
  std::map<GpuIndex, GpuCounters> devices;
  std::map<Tid, CudaCounters> calls;
  std::map<Pid, CudaProbes> probes;
};
FIELDS(GpuSide, 3, TableWithPast<&T::devices>, TableFromZero<&T::calls>, LatestEntries<&T::probes>)

}  // namespace whystall
