#include "stall/view/node_text.h"

#include <fmt/format.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "stall/view/phrases.h"

namespace whystall {
namespace {

constexpr std::size_t kMostBurstsShown = 12;  // to fit a screen; --json has them all

template <typename... Titles>
std::string heading(const Style& style, std::string_view row, Titles... titles) {
  return "\n" + style.paint(fmt::format(fmt::runtime(row), titles...), Style::Tone::strong);
}

std::string device_table(const Report& report, const Style& style) {
  constexpr std::string_view kRow = "{:<12} {:>4} {:<7} {:>7} {:>9} {:>9} {:>9} {:>9}\n";
  if (report.devices.empty()) return {};
  std::string text =
      heading(style, kRow, "DEVICE", "BUSY", "OP", "IOPS", "BYTES/S", "P50", "P99", "IN FLIGHT");
  for (const DeviceReport& device : report.devices) {
    const DiskCounters& disk = device.counters;
    const std::string name = printable(disk.name);
    const std::string busy = format_percent(device.busy_ratio);
    if (!disk.has_requests())
      text += fmt::format(kRow, name, busy, "-", "-", "-", "-", "-", disk.in_flight());
    for (std::size_t i = 0; i < disk.ops.size(); ++i) {
      const BlockOpCounters& op = disk.ops[i];
      if (op.requests == 0) continue;
      const auto latency = spread_of(op.device);
      text += fmt::format(kRow, name, busy, kBlockOpNames[i],
                          fmt::format("{:.0f}", ratio(op.requests, report.window_seconds)),
                          format_bytes(ratio(op.bytes, report.window_seconds)),
                          latency ? format_seconds(latency->p50) : "-",
                          latency ? format_seconds(latency->p99) : "-", disk.in_flight());
    }
  }
  return text;
}

std::string gpu_table(const Report& report, const Style& style) {
  constexpr std::string_view kRow = "{:<12} {:>4} {:>8} {:>10} {:>10}  {}\n";
  if (report.node.gpu.devices.empty()) return {};
  std::string text = heading(style, kRow, "GPU", "BUSY", "PCIE", "IN/S", "OUT/S", "MODEL");
  for (const auto& [index, gpu] : report.node.gpu.devices) {
    text += fmt::format(
        kRow, gpu_name(index), gpu.sampled > 0 ? format_percent(share(gpu.busy, gpu.sampled)) : "-",
        link_phrase(gpu.link), rate_phrase(gpu.pcie_bytes, 1, report.window_seconds),
        rate_phrase(gpu.pcie_bytes, 0, report.window_seconds), printable(gpu.model));
  }
  return text;
}

std::string rdma_table(const Report& report, const Style& style) {
  constexpr std::string_view kRow = "{:<12} {:<7} {:>10} {:>10} {:>10}\n";
  if (report.node.rdma.empty()) return {};
  std::string text = heading(style, kRow, "RDMA PORT", "STATE", "LINE RATE", "IN/S", "OUT/S");
  for (const auto& [key, port] : report.node.rdma) {
    text +=
        fmt::format(kRow, printable(key.name()), port.state.empty() ? "-" : printable(port.state),
                    port.line_rate > 0 ? format_bytes(static_cast<double>(port.line_rate)) : "-",
                    rate_phrase(port.bytes, 1, to_seconds(port.clock)),
                    rate_phrase(port.bytes, 0, to_seconds(port.clock)));
  }
  return text;
}

std::string burst_table(const Report& report, const Style& style) {
  constexpr std::string_view kRow = "{:<12} {:<19} {:<5} {:>5} {:>8} {:>12} {:>12}\n";
  if (report.node.bursts.empty()) return {};
  std::string text =
      heading(style, kRow, "BURSTS", "SIGNAL", "KIND", "COUNT", "LONGEST", "PEAK", "USUAL");
  std::size_t shown = 0;
  for (const auto& [key, bursts] : report.node.bursts) {
    if (shown++ == kMostBurstsShown)
      return text +
             fmt::format("and {} more in --json\n", report.node.bursts.size() - kMostBurstsShown);
    const auto level = [&key = key](double value) {
      if (key.is_latency()) return format_seconds(value);
      return (key.signal.ends_with("_bytes") ? format_bytes(value) : fmt::format("{:.0f}", value)) +
             "/s";
    };
    text += fmt::format(kRow, printable(key.device), printable(key.signal), key.kind(),
                        bursts.count, format_seconds(to_seconds(bursts.longest)),
                        level(bursts.peak), level(bursts.usual));
  }
  return text;
}

}  // namespace

std::string node_tables(const Report& report, const Style& style) {
  return device_table(report, style) + gpu_table(report, style) + rdma_table(report, style) +
         burst_table(report, style);
}

}  // namespace whystall
