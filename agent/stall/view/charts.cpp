#include "stall/view/charts.h"

#include <algorithm>

#include "stall/view/phrases.h"
#include "view/bands.h"

namespace whystall {
namespace {

// Lengths are in the units of the SVG's viewBox, which are pixels when the page has its full width.
constexpr double kChartWidth = 920;
constexpr double kLabelWidth = 84;
constexpr double kLaneGap = 12;
constexpr int kTimeLabels = 4;
constexpr std::size_t kMostChartsOfAKind = 3;  // one row of the page
constexpr std::size_t kMostBars = 24;
// A box that is wider than this can spare a pixel to part it from the next.
constexpr double kNarrowBox = 6;
// The tail is what holds a job up, so even one request gets a bar that can be seen.
constexpr double kLowestBar = 1.5;

Html box(std::string_view kind, double x, double y, double width, double height,
         std::string_view tip) {
  return Html(
      R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{}</title></rect>)",
      kind, x, y, width, height, tip);
}

Html words_at(double x, double y, std::string_view anchor, std::string_view text) {
  return Html(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor, text);
}

class TimelineChart {
 public:
  TimelineChart(const Overview& overview, const std::string& job)
      : covered_(overview.span), job_(job) {
    for (const Moment& moment : overview.moments) {
      if (job.empty() || moment.jobs.contains(job) || moment.span.within(covered_).length() > 0)
        moments_.push_back(&moment);
    }
    if (!moments_.empty()) span_ = {moments_.front()->span.start, moments_.back()->span.end};
  }

  Html draw() {
    if (moments_.empty()) return {};
    mark_covered();
    if (!job_.empty()) {
      draw_stalls();
      draw_gpu_idle();
    }
    draw_events();
    draw_times();
    return Html(
        R"(<svg class="full timeline" role="img" aria-label="timeline" viewBox="0 0 {} {:.0f}">{}</svg>)",
        kChartWidth, y_, shapes_);
  }

 private:
  double x_of(Nanos time) const {
    return kLabelWidth + (kChartWidth - kLabelWidth) * share(time - span_.start, span_.length());
  }

  void fill(const Moment& moment, std::string_view kind, double y, double height,
            const std::string& what) {
    const double width = x_of(moment.span.end) - x_of(moment.span.start);
    shapes_ += box(kind, x_of(moment.span.start), y, width > kNarrowBox ? width - 1 : width, height,
                   format_utc(moment.unix_end, "%T") + " " + what);
  }

  // Returns the y of the lane's top.
  double add_lane(std::string_view name, double height) {
    shapes_ += box("ground", kLabelWidth, y_, kChartWidth - kLabelWidth, height, name);
    shapes_ += words_at(0, y_ + height / 2 + 4, "start", name);
    return std::exchange(y_, y_ + height + kLaneGap);
  }

  void mark_covered() {
    if (covered_.start <= span_.start && covered_.end >= span_.end) return;
    shapes_ += words_at(0, 10, "start", "Verdict");
    shapes_ +=
        box("unattributed", x_of(covered_.start), 4, x_of(covered_.end) - x_of(covered_.start), 5,
            "the time that the verdict covers");
    y_ += 16;
  }

  void draw_stalls() {
    constexpr double kHeight = 120;
    const double top = add_lane("Stall", kHeight);
    shapes_ += words_at(kLabelWidth - 6, top + 10, "end", "100%");
    shapes_ += words_at(kLabelWidth - 6, top + kHeight, "end", "0");
    for (const Moment* moment : moments_) {
      const JobMoment job = value_in(moment->jobs, job_);
      double room = kHeight;
      const auto stack = [&](std::string_view kind, double seconds) {
        const double part = share(seconds, job.observed);
        if (part < kVisibleShare) return;
        const double height = std::min(part * kHeight, room);
        room -= height;
        fill(*moment, kind, top + room, height, spaced(kind) + " " + format_percent(part));
      };
      for (const auto& [hop, seconds] : job.stalled) stack(name_of(hop), seconds);
      stack("checkpoint", job.saving);
      stack("overhead", job.overhead);
      stack("unexplained", job.unexplained);
    }
  }

  void draw_gpu_idle() {
    constexpr double kHeight = 48;
    const auto idle_in = [&](const Moment* moment) {
      return value_in(moment->jobs, job_).gpu_idle;
    };
    if (std::ranges::none_of(moments_, [&](auto* moment) { return idle_in(moment).whole > 0; }))
      return say(add_lane("GPU idle", kThinLane), "not measured");
    const double bottom = add_lane("GPU idle", kHeight) + kHeight;
    for (const Moment* moment : moments_) {
      const double idle = share(idle_in(moment).part, idle_in(moment).whole);
      if (idle >= kVisibleShare)
        fill(*moment, "idle", bottom - idle * kHeight, idle * kHeight,
             "idle " + format_percent(idle));
    }
  }

  void draw_events() {
    const double top = add_lane("Fabric", kThinLane);
    bool has_any = false;
    for (const Moment* moment : moments_) {
      std::string all;
      bool has_finding = false;
      for (const auto& [text, is_finding] : moment->events) {
        all += (all.empty() ? "" : "; ") + text;
        has_finding |= is_finding;
      }
      if (!all.empty()) fill(*moment, has_finding ? "finding" : "event", top, kThinLane, all);
      has_any |= !all.empty();
    }
    if (!has_any) say(top, "no event was seen");
  }

  void say(double top, std::string_view text) {
    shapes_ += words_at(kLabelWidth + 8, top + kThinLane - 5, "start", text);
  }

  void draw_times() {
    shapes_ += words_at(0, y_ + 4, "start", "UTC");
    for (int i = 0; i <= kTimeLabels; ++i) {
      const Nanos ago = span_.length() * (kTimeLabels - i) / kTimeLabels;
      shapes_ += words_at(x_of(span_.end - ago), y_ + 4,
                          i == 0     ? "start"
                          : ago == 0 ? "end"
                                     : "middle",
                          format_utc(moments_.back()->unix_end - ago, "%T"));
    }
    y_ += 8;
  }

  static constexpr double kThinLane = 18;

  Span covered_;
  const std::string& job_;
  std::vector<const Moment*> moments_;
  Span span_;
  Html shapes_;
  double y_ = 0;
};

Html legend() {
  Html items;
  const auto add = [&](std::string_view kind, std::string_view name) {
    items += Html(
        R"(<svg width="11" height="11"><rect class="{}" width="11" height="11"/></svg> {}&emsp;)",
        kind, spaced(name));
  };
  for (const Hop hop : kHops) add(name_of(hop), name_of(hop));
  for (const char* kind : {"unattributed", "checkpoint", "finding"}) add(kind, kind);
  add("event", "burst or dip");
  return Html(R"(<p class="soft">{}</p>)", items);
}

Html histogram_chart(const SourceKey& key, const Histogram& histogram) {
  constexpr double kWidth = 280;
  constexpr double kHeight = 64;
  constexpr std::array kKinds{"mount", "device", "peer", "interface"};
  const Bands bands(histogram, kMostBars);
  const auto counts = bands.counts(histogram);
  const double step = ratio(kWidth, counts.size());
  Html shapes(R"(<path class="axis" d="M0 {}h{}"/>)", kHeight, kWidth);
  for (std::size_t band = 0; band < counts.size(); ++band) {
    if (counts[band] == 0) continue;
    const double height =
        std::max(kHeight * share(counts[band], std::ranges::max(counts)), kLowestBar);
    shapes += box("count", step * static_cast<double>(band), kHeight - height, step - 1, height,
                  fmt::format("{} up to {}", counts[band], bands.upper_edge(band)));
  }
  if (counts.size() > 1) shapes += words_at(0, kHeight + 14, "start", bands.upper_edge(0));
  shapes += words_at(kWidth, kHeight + 14, "end", bands.upper_edge(counts.size() - 1));
  return Html(R"(<figure><figcaption>{} <b>{}</b> {}<br>p50 {}, p99 {}, of {}</figcaption>)"
              R"(<svg class="full" viewBox="0 0 {} {}">{}</svg></figure>)"
              "\n",
              kKinds.at(static_cast<std::size_t>(key.kind)), key.name, key.aspect,
              format_seconds(histogram.quantile(0.5)), format_seconds(histogram.quantile(0.99)),
              histogram.count(), kWidth, kHeight + 18, shapes);
}

}  // namespace

Html timeline_chart(const Overview& overview, const std::string& job) {
  const Html chart = TimelineChart(overview, job).draw();
  return chart.empty() ? chart : Html("<h3>Timeline</h3>{}{}\n", chart, legend());
}

Html latency_charts(const Latencies& latencies) {
  Html figures;
  using enum SourceKind;
  for (const SourceKind kind : {mount, device, peer, interface}) {
    auto entries =
        by_time_waited(latencies, [&](const SourceKey& key) { return key.kind == kind; });
    std::erase_if(entries, [](auto* entry) { return entry->second.sum == 0; });
    entries.resize(std::min(entries.size(), kMostChartsOfAKind));
    for (const auto* entry : entries) figures += histogram_chart(entry->first, entry->second);
  }
  if (figures.empty()) return figures;
  return Html(
      R"(<section><h2>Latencies</h2><p class="soft">Of each kind, those that were waited for )"
      R"(longest, on a logarithmic scale.</p><div class="figures">{}</div></section>)"
      "\n",
      figures);
}

}  // namespace whystall
