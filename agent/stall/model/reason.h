// The vocabulary of verdicts. Each reason for lost time is one row of WHYSTALL_REASONS, from which
// its enumerator, its name in every output and its place in a verdict follow. Besides its row, a
// reason has a rule that charges time to it (verdict/attribution.cpp) and an explainer that puts it
// into words (verdict/explain_*.cpp).
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "frame/collector.h"

namespace whystall {

// The share of its time that a job may lose and be healthy.
inline constexpr double kDefaultThreshold = 0.1;

// All of a trainer's time is in one of these parts.
enum class TimePart : std::uint8_t {
  input,
  checkpoint,
  overhead,
  other_ranks,
  compute,
  unexplained
};

inline constexpr std::array kTimeParts{TimePart::input,    TimePart::checkpoint,
                                       TimePart::overhead, TimePart::other_ranks,
                                       TimePart::compute,  TimePart::unexplained};

constexpr std::string_view name_of(TimePart part) {
  constexpr std::array<std::string_view, kTimeParts.size()> kNames{
      "input", "checkpoint", "overhead", "other_ranks", "compute", "unexplained"};
  return kNames[static_cast<std::size_t>(part)];
}

constexpr bool is_known(TimePart part) { return part <= TimePart::unexplained; }

// A wait for other ranks is no loss of its own: it is the late rank's loss, seen from outside.
constexpr bool is_loss(TimePart part) {
  return part != TimePart::other_ranks && part != TimePart::compute;
}

// A stretch of the data's way to the GPU. Hops are stored by number, so a new one goes at the end.
enum class Hop : std::uint8_t { endpoint, network, ingest, gpu_transfer, unattributed };

inline constexpr std::array kHops{Hop::endpoint, Hop::network, Hop::ingest, Hop::gpu_transfer};

// Empty for a number that is no hop, as a file from a newer version may hold.
constexpr std::string_view name_of(Hop hop) {
  switch (hop) {
    case Hop::endpoint:
      return "endpoint";
    case Hop::network:
      return "network";
    case Hop::ingest:
      return "ingest";
    case Hop::gpu_transfer:
      return "gpu_transfer";
    case Hop::unattributed:
      return "unattributed";
  }
  return {};
}

constexpr bool is_known(Hop hop) { return !name_of(hop).empty(); }

// The broad causes that reasons fall under.
namespace cause_name {
inline constexpr std::string_view endpoint_saturation = "endpoint_saturation";
inline constexpr std::string_view metadata_overload = "metadata_overload";
inline constexpr std::string_view client_throttling = "client_throttling";
inline constexpr std::string_view network_congestion = "network_congestion";
inline constexpr std::string_view checkpoint = "checkpoint";
inline constexpr std::string_view gpu_transfer = "gpu_transfer";
inline constexpr std::string_view trainer_overhead = "trainer_overhead";
inline constexpr std::string_view hang = "hang";
inline constexpr std::string_view unknown = "unknown";
}  // namespace cause_name

// What a verdict can rule out ("NOT storage, CPU"). A group is clear when its reasons together have
// next to none of the loss. "Storage" also takes `remote`, `metadata` and `memory` to be clear,
// since the job waits for its data under those too.
enum class ReasonGroup : std::uint8_t {
  none,
  storage,
  remote,
  metadata,
  io_limit,
  cpu,
  memory,
  copies
};

// How a reason's time was put at its hop.
enum class HopBasis : std::uint8_t {
  direct,      // by evidence of its own
  round_trip,  // by the round trip to a server, so it is only as sure as that is
  whole_wait,  // by default: the time may include the network and the client as well
};

// The class in verdict/explain_*.cpp that has a method with the reason's name.
enum class Explainer : std::uint8_t { storage, remote, node, gpu, trainer, loader, hang, parallel };

// The columns are number, name, cause_name, Hop, ReasonGroup, HopBasis, Explainer, and the
// collector without which the reason is absent from the metrics instead of zero ({} for none).
//
// Reasons are stored by number. A new row goes at the end, and no row is moved or removed.
// clang-format off
#define WHYSTALL_REASONS(ROW) \
  ROW(0,  slow_device,     endpoint_saturation, endpoint,     storage,  direct,     storage, {}) \
  ROW(1,  noisy_neighbour, endpoint_saturation, endpoint,     storage,  direct,     storage, {}) \
  ROW(2,  slow_filesystem, endpoint_saturation, endpoint,     storage,  whole_wait, storage, {}) \
  ROW(3,  unresponsive,    endpoint_saturation, endpoint,     storage,  whole_wait, storage, {}) \
  ROW(4,  slow_metadata,   metadata_overload,   endpoint,     metadata, direct,     storage, {}) \
  ROW(5,  cpu_quota,       client_throttling,   ingest,       cpu,      direct,     node,    {}) \
  ROW(6,  cpu_contention,  client_throttling,   ingest,       cpu,      direct,     node,    {}) \
  ROW(7,  cpu_bound,       client_throttling,   ingest,       cpu,      direct,     node,    {}) \
  ROW(8,  io_limit,        client_throttling,   ingest,       io_limit, direct,     storage, {}) \
  ROW(9,  memory_pressure, client_throttling,   ingest,       memory,   direct,     node,    {}) \
  ROW(10, worker_startup,  client_throttling,   ingest,       none,     direct,     node,    {}) \
  ROW(11, slow_write,      checkpoint,          endpoint,     storage,  direct,     storage, {}) \
  ROW(12, slow_server,     endpoint_saturation, endpoint,     remote,   round_trip, remote,  {}) \
  ROW(13, loss,            network_congestion,  network,      remote,   direct,     remote,  kNetCollector) \
  ROW(14, queueing,        network_congestion,  network,      remote,   round_trip, remote,  kNetCollector) \
  ROW(15, distance,        network_congestion,  network,      remote,   round_trip, remote,  kNetCollector) \
  ROW(16, host_network,    client_throttling,   ingest,       remote,   direct,     remote,  {}) \
  ROW(17, rdma,            network_congestion,  network,      remote,   direct,     storage, kRdmaCollector) \
  ROW(18, slow_copy,       gpu_transfer,        gpu_transfer, copies,   direct,     gpu,     {}) \
  ROW(19, unknown,         unknown,             unattributed, none,     direct,     node,    {}) \
  ROW(20, blocking_call,   trainer_overhead,    ingest,       none,     direct,     trainer, {}) \
  ROW(21, gil,             trainer_overhead,    ingest,       none,     direct,     trainer, kPythonCollector) \
  ROW(22, garbage_collection, trainer_overhead, ingest,       none,     direct,     trainer, kPythonCollector) \
  ROW(23, hand_off,        client_throttling,   ingest,       cpu,      direct,     loader,  kPythonCollector) \
  ROW(24, lock,            client_throttling,   ingest,       none,     direct,     loader,  {}) \
  ROW(25, oversubscription, client_throttling,  ingest,       cpu,      direct,     loader,  {}) \
  ROW(26, cpu_affinity,    client_throttling,   ingest,       cpu,      direct,     loader,  {}) \
  ROW(27, backoff,         endpoint_saturation, endpoint,     remote,   direct,     loader,  kNetCollector) \
  ROW(28, name_lookup,     metadata_overload,   endpoint,     metadata, direct,     loader,  {}) \
  ROW(29, in_loader,       hang,                unattributed, none,     direct,     hang,    {}) \
  ROW(30, in_checkpoint,   hang,                unattributed, none,     direct,     hang,    {}) \
  ROW(31, in_collective,   hang,                unattributed, none,     direct,     hang,    {}) \
  ROW(32, elsewhere,       hang,                unattributed, none,     direct,     hang,    {}) \
  ROW(33, rpc_limit,       client_throttling,   ingest,       remote,   direct,     parallel, kLustreCollector) \
  ROW(34, recovery,        endpoint_saturation, endpoint,     storage,  whole_wait, parallel, kLustreCollector)
// clang-format on

enum class Reason : std::uint8_t {
#define ROW(number, name, ...) name = (number),
  WHYSTALL_REASONS(ROW)
#undef ROW
};

struct ReasonInfo {
  Reason reason;
  std::string_view name;
  std::string_view cause;
  Hop hop;  // the usual one: on a remote mount, metadata and writes also spend time in the network
  ReasonGroup group;
  HopBasis hop_basis;
  Explainer explainer;
  std::optional<CollectorInfo> needs;
};

// clang-format off
inline constexpr std::array kReasons{
#define ROW(number, name, cause, hop, group, hop_basis, explainer, needs)          \
  ReasonInfo{Reason::name, #name, cause_name::cause, Hop::hop, ReasonGroup::group, \
             HopBasis::hop_basis, Explainer::explainer, needs},
  WHYSTALL_REASONS(ROW)
#undef ROW
};
// clang-format on

constexpr bool is_known(Reason reason) {
  return static_cast<std::size_t>(reason) < kReasons.size();
}

constexpr const ReasonInfo& info(Reason reason) {
  return kReasons[static_cast<std::size_t>(reason)];
}

static_assert(std::ranges::all_of(kReasons,
                                  [](const ReasonInfo& row) {
                                    return is_known(row.reason) && &info(row.reason) == &row;
                                  }),
              "the rows of WHYSTALL_REASONS must be numbered 0, 1, 2 and so on, in order");

// Null for a name that this version does not know.
constexpr const ReasonInfo* reason_named(std::string_view name) {
  const auto* row = std::ranges::find(kReasons, name, &ReasonInfo::name);
  return row == kReasons.end() ? nullptr : row;
}

// Checkpoint time is lost too, but it is no stall on input, so it is reported apart.
constexpr bool is_checkpoint(Reason reason) { return info(reason).cause == cause_name::checkpoint; }

constexpr bool is_hang(Reason reason) { return info(reason).cause == cause_name::hang; }

enum class Confidence : std::uint8_t { low, medium, high };

constexpr std::string_view name_of(Confidence confidence) {
  constexpr std::array<std::string_view, 3> kNames{"low", "medium", "high"};
  return kNames[static_cast<std::size_t>(confidence)];
}

}  // namespace whystall
