// The JSON of GPUs, CUDA calls, RDMA ports and bursts.
#include "base/numbers.h"
#include "stall/view/json_parts.h"

namespace whystall {
namespace {

Json calls_json(const Calls& calls) { return {{"calls", calls.count}, {"bytes", calls.bytes}}; }

Json link_json(PcieLink link) {
  if (link.generation == 0 && link.width == 0) return nullptr;
  return {{"generation", unless_zero(link.generation)}, {"width", unless_zero(link.width)}};
}

Json rise_or_null(const Counts& counts, std::string_view name) {
  return counts.has(name) ? Json(counts.rise_of(name)) : Json();
}

}  // namespace

Json cuda_json(const CudaReport& cuda) {
  const CudaCounters& calls = cuda.calls;
  const auto seconds = [&](Nanos time) {
    return cuda.probes.timed ? number(to_seconds(time)) : Json();
  };
  Json copies;
  for (std::size_t i = 0; i < calls.copies.size(); ++i)
    copies[std::string(kCopyDirections[i])] = calls_json(calls.copies[i]);
  Json collectives = Json::object();
  for (std::size_t i = 0; i < calls.collectives.size(); ++i) {
    if (calls.collectives[i].count > 0)
      collectives[std::string(kCollectives[i])] = calls_json(calls.collectives[i]);
  }
  return {{"libraries", list(cuda.probes.libraries, printable)},
          {"copies", copies},
          {"syncs", calls.syncs},
          {"collectives", collectives},
          {"file_reads", calls_json(calls.file_reads)},
          {"copy_seconds", seconds(calls.copying)},
          {"sync_seconds", seconds(calls.syncing)},
          {"file_read_seconds", seconds(calls.reading_files)}};
}

Json gpu_json(const std::pair<const GpuIndex, GpuCounters>& entry) {
  const auto& [index, gpu] = entry;
  Json throttled;
  for (const auto& [reason, time] : gpu.throttled.named)
    throttled[printable(reason)] = number(to_seconds(static_cast<Nanos>(time.rise)));
  return {{"index", index},
          {"uuid", text_or_null(gpu.uuid)},
          {"model", text_or_null(gpu.model)},
          {"busy_ratio", gpu.sampled > 0 ? number(share(gpu.busy, gpu.sampled)) : Json()},
          {"pids", list(gpu.processes, [](const auto& user) { return user.first; })},
          {"link", link_json(gpu.link)},
          {"best_link", link_json(gpu.best_link)},
          {"pcie_bytes_sent", rise_or_null(gpu.pcie_bytes, kDirections[0])},
          {"pcie_bytes_received", rise_or_null(gpu.pcie_bytes, kDirections[1])},
          {"pcie_replays", rise_or_null(gpu.pcie_errors, kPcieReplays)},
          {"throttled_seconds", throttled}};
}

Json rdma_port_json(const std::pair<const RdmaPortKey, RdmaPort>& entry) {
  const auto& [key, port] = entry;
  Json events = Json::object();
  for (const auto& [name, count] : port.events.named) events[printable(name)] = count.rise;
  return {{"device", printable(key.device)},
          {"port", key.port},
          {"state", text_or_null(port.state)},
          {"link_layer", text_or_null(port.link_layer)},
          {"interface", text_or_null(port.interface)},
          {"line_bytes_per_second", port.line_rate > 0 ? Json(port.line_rate) : Json()},
          {"bytes_sent", rise_or_null(port.bytes, kDirections[0])},
          {"bytes_received", rise_or_null(port.bytes, kDirections[1])},
          {"events", events},
          {"saturated", list(port.saturated, printable)}};
}

Json burst_json(const std::pair<const BurstKey, Bursts>& entry) {
  const auto& [key, bursts] = entry;
  return {{"device", printable(key.device)},
          {"netns", netns_name(key.netns)},
          {"signal", printable(key.signal)},
          {"kind", key.kind()},
          {"count", bursts.count},
          {"seconds", number(to_seconds(bursts.total))},
          {"longest_seconds", number(to_seconds(bursts.longest))},
          {"peak", number(bursts.peak)},
          {"usual", number(bursts.usual)}};
}

}  // namespace whystall
