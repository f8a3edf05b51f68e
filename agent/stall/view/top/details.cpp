#include "stall/view/top/details.h"

#include <fmt/format.h>

#include <algorithm>

#include "stall/view/phrases.h"
#include "stall/view/report_text.h"
#include "stall/view/top/glyphs.h"
#include "stall/view/top/job_list.h"
#include "view/bands.h"

namespace whystall {
namespace {

constexpr auto kTitle = Style::Tone::strong;
constexpr std::size_t kMostPlotRows = 17;

class Details {
 public:
  Details(const Overview& overview, TopState& state, std::size_t rows, const Style& style)
      : overview_(overview),
        report_(overview.report),
        state_(state),
        job_(state.chosen_job(report_)),
        rows_(rows),
        style_(style) {}

  Lines page() {
    switch (state_.page) {
      case TopPage::ranks:
        return ranks();
      case TopPage::mounts:
        return latencies(SourceKind::mount, "MOUNT", "No wait on a mount was seen.");
      case TopPage::devices:
        return latencies(SourceKind::device, "DEVICE", "No request to a device was seen.");
      case TopPage::peers:
        return latencies(SourceKind::peer, "PEER", "No wait for a TCP peer was seen.");
      case TopPage::network:
        return latencies(SourceKind::interface, "INTERFACE", "No packet was timed.");
      case TopPage::rdma:
        return rdma_ports();
      case TopPage::gpus:
        return gpus();
      default:
        return verdict();
    }
  }

 private:
  Line line() const { return Line(style_); }

  // An empty page. It also says why, if one of the collectors behind it is not running.
  Lines nothing(std::string text, std::initializer_list<std::string_view> collectors = {}) const {
    if (!state_.row_filter.empty()) return {line().add("No row matches the filter.")};
    text += "\n";
    for (const BlindSpot& spot : report_.blind_spots) {
      if (std::ranges::count(collectors, spot.collector) > 0)
        text += style_.plain().labelled("BLIND", spot.collector + ": " + spot.why);
    }
    return fitted_lines(text, style_);
  }

  Lines no_job() const {
    return nothing(state_.job.empty() ? "No training job found." : "The job is no longer there.");
  }

  // Scrolls all but the first `fixed` lines.
  Lines paged(Lines lines, std::size_t fixed) {
    state_.row =
        std::min(state_.row, lines.size() - std::min(lines.size(), std::max(rows_, fixed)));
    const auto first = lines.begin() + static_cast<std::ptrdiff_t>(fixed);
    lines.erase(first, first + static_cast<std::ptrdiff_t>(state_.row));
    if (lines.size() > rows_)
      lines.at(rows_ - 1) = line().add(fmt::format("{} more lines below", lines.size() - rows_ + 1),
                                       Style::Tone::faint);
    return lines;
  }

  Lines verdict() {
    if (!job_) return no_job();
    const Report one{
        .jobs = {*job_}, .findings = report_.findings, .blind_spots = report_.blind_spots};
    return paged(fitted_lines(report_text(one, style_.plain()), style_), 0);
  }

  Lines ranks() {
    constexpr std::size_t kName = 18;
    constexpr std::size_t kBar = 16;
    if (!job_) return no_job();
    Lines lines{line()
                    .left("RANK AND WORKER", kName, kTitle)
                    .right("STALL", 5, kTitle)
                    .left("LOST BY HOP", kBar, kTitle)
                    .right("GPU IDLE", 8, kTitle)
                    .right("RUNS", 5, kTitle)
                    .right("CPU WAIT", 9, kTitle)
                    .right("I/O WAIT", 9, kTitle)};
    std::vector<RankReport> ranks = job_->ranks;
    if (state_.order == TopOrder::lost)
      std::ranges::stable_sort(ranks, std::greater{}, &RankReport::loss_ratio);
    for (const RankReport& rank : ranks) {
      if (!state_.passes_row_filter(rank_name(rank))) continue;
      Line row =
          line().left(rank_name(rank), kName, kTitle).right(format_percent(rank.stall_ratio), 5);
      add_hop_bar(row, rank, kBar, style_);
      lines.push_back(
          row.right(rank.gpu_idle_ratio ? format_percent(*rank.gpu_idle_ratio) : "-", 8));
      for (const auto& [tid, times] : rank.worker_times) {
        const auto percent = [whole = times.observed](double seconds) {
          return format_percent(share(seconds, whole));
        };
        lines.push_back(line()
                            .left(fmt::format("  worker {}", tid), kName)
                            .right(percent(times.stall_caused), 5)
                            .left("", kBar + 9)
                            .right(percent(times.running), 5)
                            .right(percent(times.awaiting_cpu), 9)
                            .right(percent(times.awaiting_input), 9));
      }
    }
    return lines.size() > 1 ? paged(lines, 1) : nothing("");
  }

  // What the report says about a source besides its latencies.
  std::string facts_of(const SourceKey& key) const {
    std::vector<std::string> facts;
    for (const DeviceReport& device : report_.devices) {
      if (key.kind != SourceKind::device || device.counters.name != key.name) continue;
      facts.push_back(fmt::format("{} busy, {} in flight", format_percent(device.busy_ratio),
                                  device.counters.in_flight()));
      if (!device.owners.empty() && !device.owners[0].cgroup.empty())
        facts.push_back("most by " + device.owners[0].cgroup);
    }
    for (const PeerReport& listed : report_.peers) {
      const PeerCounters& peer = listed.counters;
      if (key.kind != SourceKind::peer || peer.endpoint.name() != key.name) continue;
      facts.push_back(fmt::format(
          "{}/s in, {}, {}", format_bytes(ratio(peer.bytes_received, report_.window_seconds)),
          format_count(peer.gaps, "gap"), format_count(peer.retransmits, "retransmit")));
    }
    for (const auto& [drop, packets] : report_.node.packets.drops) {
      if (key.kind == SourceKind::interface && in_netns(drop.interface, drop.netns) == key.name)
        facts.push_back(fmt::format("{} dropped ({})", packets, drop.reason));
    }
    return facts.empty() ? "" : fmt::format(": {}", fmt::join(facts, ", "));
  }

  Lines latencies(SourceKind kind, std::string_view title, const char* none) {
    auto entries = by_time_waited(overview_.latencies, [&](const SourceKey& key) {
      return key.kind == kind && state_.passes_row_filter(key.name + " " + key.aspect);
    });
    if (entries.empty())
      return nothing(none, {kind == SourceKind::device  ? "block"
                            : kind == SourceKind::mount ? "sched"
                                                        : "net"});
    if (state_.order != TopOrder::lost)
      std::ranges::sort(entries, {}, [](auto* entry) { return entry->first; });
    state_.row = std::min(state_.row, entries.size() - 1);

    const std::size_t name = std::clamp<std::size_t>(style_.width, 66, 120) - 54;
    Lines table{line()
                    .add("  ")
                    .left(title, name, kTitle)
                    .left(kind == SourceKind::interface ? "STAGE" : "WAIT", 14, kTitle)
                    .right("PER S", 8, kTitle)
                    .right("P50", 8, kTitle)
                    .right("P99", 8, kTitle)
                    .right("IN ALL", 8, kTitle)};
    for (const auto* entry : entries) {
      const auto& [key, histogram] = *entry;
      const bool is_chosen = entry == entries[state_.row];
      table.push_back(
          line()
              .add(is_chosen ? "> " : "  ", kTitle)
              .left(key.name, name, is_chosen ? Line::Tone(kTitle) : std::nullopt)
              .left(key.aspect, 14)
              .right(fmt::format("{:.0f}", ratio(histogram.count(), report_.window_seconds)), 8)
              .right(format_seconds(histogram.quantile(0.5)), 8)
              .right(format_seconds(histogram.quantile(0.99)), 8)
              .right(format_seconds(to_seconds(histogram.sum)), 8));
    }
    const SourceKey& key = entries[state_.row]->first;
    Lines lines = scrolled(table, state_.row, std::max<std::size_t>(rows_ * 2 / 5, 2));
    lines.emplace_back();
    lines.push_back(line().add(key.name + " " + key.aspect, kTitle).add(facts_of(key)));
    const std::size_t left = std::min(rows_ - std::min(rows_, lines.size()), kMostPlotRows);
    std::ranges::move(latency_plot(overview_, key, left, style_), std::back_inserter(lines));
    return lines;
  }

  std::string traffic_history(const RdmaPortKey& port, std::size_t cells) const {
    double peak = 0;
    for (const Moment& moment : overview_.moments)
      peak = std::max(peak, value_in(moment.rdma_bytes, port).value());
    return sparkline(overview_, cells, style_, [&](const Moment& moment) {
      const Portion bytes = value_in(moment.rdma_bytes, port);
      return bytes.whole > 0 ? std::optional(ratio(bytes.value(), peak)) : std::nullopt;
    });
  }

  Lines rdma_ports() {
    Lines lines{line()
                    .left("PORT", 14, kTitle)
                    .left("STATE", 8, kTitle)
                    .right("IN/S", 9, kTitle)
                    .right("OUT/S", 9, kTitle)
                    .add(" TRAFFIC", kTitle)};
    for (const auto& [key, port] : report_.node.rdma) {
      if (!state_.passes_row_filter(key.name())) continue;
      Line row = line()
                     .left(key.name(), 14, kTitle)
                     .left(port.state, 8)
                     .right(rate_phrase(port.bytes, 1, to_seconds(port.clock)), 9)
                     .right(rate_phrase(port.bytes, 0, to_seconds(port.clock)), 9)
                     .add(" ");
      lines.push_back(row.add(traffic_history(key, row.room())));
      for (const auto& [counter, count] : port.events.named) {
        if (count.rise > 0 && sign_of(counter))
          lines.push_back(
              line().add(fmt::format("  {} +{}", counter, count.rise), Style::Tone::warning));
      }
    }
    return lines.size() > 1 ? paged(lines, 1) : nothing("No RDMA port was seen.", {"rdma"});
  }

  Lines gpus() {
    Lines lines{line()
                    .left("GPU", 6, kTitle)
                    .right("BUSY", 4, kTitle)
                    .right("PCIE", 8, kTitle)
                    .right("IN/S", 9, kTitle)
                    .right("OUT/S", 9, kTitle)
                    .add(" ACTIVITY", kTitle)};
    for (const auto& [index, gpu] : report_.node.gpu.devices) {
      if (!state_.passes_row_filter(gpu_name(index))) continue;
      Line row = line()
                     .left(gpu_name(index), 6, kTitle)
                     .right(gpu.sampled > 0 ? format_percent(share(gpu.busy, gpu.sampled)) : "-", 4)
                     .right(link_phrase(gpu.link), 8)
                     .right(rate_phrase(gpu.pcie_bytes, 1, report_.window_seconds), 9)
                     .right(rate_phrase(gpu.pcie_bytes, 0, report_.window_seconds), 9)
                     .add(" ");
      lines.push_back(
          row.add(sparkline(overview_, row.room(), style_, [number = index](const Moment& moment) {
            const Portion busy = value_in(moment.gpu_busy, number);
            return busy.whole > 0 ? std::optional(busy.value()) : std::nullopt;
          })));
      Line facts = line().add("  " + gpu.model, Style::Tone::faint);
      if (job_ && job_->gpus.indices.contains(index)) facts.add(", this job's");
      for (const auto& [reason, time] : gpu.throttled.named) {
        if (time.rise > 0) facts.add(", throttled: " + reason, Style::Tone::warning);
      }
      lines.push_back(facts);
    }
    return lines.size() > 1 ? paged(lines, 1) : nothing("No GPU was seen.", {"gpu"});
  }

  const Overview& overview_;
  const Report& report_;
  TopState& state_;
  const JobReport* job_;
  std::size_t rows_;
  const Style& style_;
};

}  // namespace

Lines detail_page(const Overview& overview, TopState& state, std::size_t rows, const Style& style) {
  return Details(overview, state, rows, style).page();
}

}  // namespace whystall
