// The vocabulary of verdicts.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace whystall {

// The share of its time that a job may lose and be healthy.
inline constexpr double kDefaultThreshold = 0.1;

enum class Hop : std::uint8_t { endpoint, network, ingest, gpu_transfer, unattributed };

inline constexpr std::array kHops{Hop::endpoint, Hop::network, Hop::ingest, Hop::gpu_transfer};

constexpr std::string_view name_of(Hop hop) {
  constexpr std::array<std::string_view, 5> kNames{"endpoint", "network", "ingest", "gpu_transfer",
                                                   "unattributed"};
  return kNames[static_cast<std::size_t>(hop)];
}

enum class Reason : std::uint8_t {
  slow_device,
  noisy_neighbour,
  slow_filesystem,
  unresponsive,
  slow_metadata,
  cpu_quota,
  cpu_contention,
  cpu_bound,
  io_limit,
  memory_pressure,
  worker_startup,
  slow_write,
  slow_server,
  loss,
  queueing,
  distance,
  host_network,
  rdma,
  slow_copy,
  unknown,
};

struct ReasonInfo {
  Reason reason;
  std::string_view name;
  std::string_view cause;
  Hop hop;  // usually: on a remote mount, metadata and writes also spend time on the way
};

// In the order of Reason.
inline constexpr std::array kReasons{
    ReasonInfo{Reason::slow_device, "slow_device", "endpoint_saturation", Hop::endpoint},
    ReasonInfo{Reason::noisy_neighbour, "noisy_neighbour", "endpoint_saturation", Hop::endpoint},
    ReasonInfo{Reason::slow_filesystem, "slow_filesystem", "endpoint_saturation", Hop::endpoint},
    ReasonInfo{Reason::unresponsive, "unresponsive", "endpoint_saturation", Hop::endpoint},
    ReasonInfo{Reason::slow_metadata, "slow_metadata", "metadata_overload", Hop::endpoint},
    ReasonInfo{Reason::cpu_quota, "cpu_quota", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::cpu_contention, "cpu_contention", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::cpu_bound, "cpu_bound", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::io_limit, "io_limit", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::memory_pressure, "memory_pressure", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::worker_startup, "worker_startup", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::slow_write, "slow_write", "checkpoint", Hop::endpoint},
    ReasonInfo{Reason::slow_server, "slow_server", "endpoint_saturation", Hop::endpoint},
    ReasonInfo{Reason::loss, "loss", "network_congestion", Hop::network},
    ReasonInfo{Reason::queueing, "queueing", "network_congestion", Hop::network},
    ReasonInfo{Reason::distance, "distance", "network_congestion", Hop::network},
    ReasonInfo{Reason::host_network, "host_network", "client_throttling", Hop::ingest},
    ReasonInfo{Reason::rdma, "rdma", "network_congestion", Hop::network},
    ReasonInfo{Reason::slow_copy, "slow_copy", "gpu_transfer", Hop::gpu_transfer},
    ReasonInfo{Reason::unknown, "unknown", "unknown", Hop::unattributed},
};

constexpr const ReasonInfo& info(Reason reason) {
  return kReasons[static_cast<std::size_t>(reason)];
}

constexpr bool is_known(Hop hop) { return hop <= Hop::unattributed; }
constexpr bool is_known(Reason reason) {
  return static_cast<std::size_t>(reason) < kReasons.size();
}

enum class Confidence : std::uint8_t { low, medium, high };

constexpr std::string_view name_of(Confidence confidence) {
  constexpr std::array<std::string_view, 3> kNames{"low", "medium", "high"};
  return kNames[static_cast<std::size_t>(confidence)];
}

}  // namespace whystall
