#include "stall/view/top/glyphs.h"

#include <fmt/format.h>

#include <cmath>

#include "view/bands.h"

namespace whystall {
namespace {

struct Stripe {
  std::string_view name;
  char letter;
  Style::Tone tone;
};

// In the order of Hop, and then the losses other than input. Their legend fits in 80 columns.
constexpr std::array kStripes{Stripe{"endpoint", 'E', Style::Tone::endpoint},
                              Stripe{"network", 'N', Style::Tone::network},
                              Stripe{"ingest", 'I', Style::Tone::ingest},
                              Stripe{"gpu transfer", 'G', Style::Tone::gpu_transfer},
                              Stripe{"unknown", '?', Style::Tone::faint},
                              Stripe{"checkpoint", 'C', Style::Tone::checkpoint},
                              Stripe{"overhead", 'O', Style::Tone::warning}};

// Letters tell the hops apart where colours cannot.
std::string glyph_of(const Stripe& stripe, const Style& style) {
  return style.colour && style.unicode ? "█" : std::string(1, stripe.letter);
}

template <std::size_t kSize>
std::string_view at_level(const std::array<std::string_view, kSize>& glyphs, double level) {
  return glyphs.at(static_cast<std::size_t>(std::lround(share(level, 1) * (kSize - 1))));
}

// The newest is last, and there may be none yet for the first cells.
std::vector<const Moment*> last_moments(const Overview& overview, std::size_t cells) {
  std::vector<const Moment*> moments(cells);
  auto moment = overview.moments.rbegin();
  for (; cells > 0 && moment != overview.moments.rend(); ++moment) moments[--cells] = &*moment;
  return moments;
}

std::string_view shade(std::uint64_t count, std::uint64_t most, const Style& style) {
  constexpr std::array<std::string_view, 4> kShades{"░", "▒", "▓", "█"};
  constexpr std::array<std::string_view, 4> kPlainShades{".", ":", "*", "#"};
  if (count == 0) return " ";
  // By the logarithm, so that a thin tail shows beside the bulk.
  return at_level(style.unicode ? kShades : kPlainShades, ratio(std::log(count), std::log(most)));
}

}  // namespace

void add_hop_bar(Line& line, const RankReport& rank, std::size_t cells, const Style& style) {
  std::size_t filled = 0;
  double so_far = 0;
  std::array<double, kStripes.size()> lengths{};
  for (const auto& [hop, lost] : rank.hop_loss_ratios)
    lengths[static_cast<std::size_t>(hop)] = lost;
  constexpr auto kUnknown = static_cast<std::size_t>(Hop::unattributed);
  lengths[kUnknown] += value_in(rank.losses, TimePart::unexplained);
  lengths[kUnknown + 1] = value_in(rank.losses, TimePart::checkpoint);
  lengths[kUnknown + 2] = value_in(rank.losses, TimePart::overhead);
  for (std::size_t i = 0; i < kStripes.size(); ++i) {
    so_far += lengths[i];
    const auto end =
        static_cast<std::size_t>(std::lround(share(so_far, 1) * static_cast<double>(cells)));
    std::string run;
    for (; filled < end; ++filled) run += glyph_of(kStripes[i], style);
    line.add(run, kStripes[i].tone);
  }
  std::string rest;
  for (; filled < cells; ++filled) rest += style.unicode ? "·" : ".";
  line.add(rest, Style::Tone::faint).add(" ");
}

Line hop_legend(const Style& style) {
  Line line(style);
  for (const Stripe& stripe : kStripes)
    line.add(" ")
        .add(glyph_of(stripe, style), stripe.tone)
        .add(" ")
        .add(stripe.name, Style::Tone::faint);
  return line;
}

std::string sparkline(const Overview& overview, std::size_t cells, const Style& style,
                      const LevelIn& level_in) {
  constexpr std::array<std::string_view, 8> kLevels{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  constexpr std::array<std::string_view, 8> kPlainLevels{"_", ".", "-", "=", "+", "*", "%", "#"};
  std::string text;
  for (const Moment* moment : last_moments(overview, cells)) {
    const auto level = moment ? level_in(*moment) : std::nullopt;
    text += level ? at_level(style.unicode ? kLevels : kPlainLevels, *level) : " ";
  }
  return text;
}

Lines latency_plot(const Overview& overview, const SourceKey& key, std::size_t rows,
                   const Style& style) {
  constexpr std::size_t kEdgeCells = 8;
  constexpr std::size_t kBarCells = 14;
  constexpr std::size_t kCountCells = 7;
  Line heading(style);
  heading.right("UP TO", kEdgeCells, Style::Tone::strong)
      .left("HISTOGRAM", kBarCells, Style::Tone::strong)
      .right("COUNT", kCountCells, Style::Tone::strong)
      .add(" ");
  const auto moments = last_moments(overview, heading.room());
  if (rows < 2) return {};

  const Histogram& recent = overview.latencies.at(key);
  Histogram all = recent;
  std::vector<Histogram> columns;
  for (const Moment* moment : moments)
    all += columns.emplace_back(moment ? value_in(moment->latencies, key) : Histogram());
  const Bands bands(all, rows - 1);
  std::vector<std::vector<std::uint64_t>> heat;
  std::uint64_t hottest = 0;
  for (const Histogram& column : columns)
    hottest = std::max(hottest, std::ranges::max(heat.emplace_back(bands.counts(column))));

  Lines lines{heading.add("HEAT MAP", Style::Tone::strong)
                  .add(", a column a second, newest last", Style::Tone::faint)};
  const auto counts = bands.counts(recent);
  for (std::size_t band = bands.size(); band-- > 0;) {
    std::string cells;
    for (const auto& column : heat) cells += shade(column[band], hottest, style);
    lines.push_back(Line(style)
                        .right(bands.upper_edge(band), kEdgeCells)
                        .left(style.bar(share(counts[band], std::ranges::max(counts)), kBarCells),
                              kBarCells, Style::Tone::network)
                        .right(std::to_string(counts[band]), kCountCells)
                        .add(style.unicode ? "│" : "|", Style::Tone::faint)
                        .add(cells, Style::Tone::ingest));
  }
  return lines;
}

}  // namespace whystall
