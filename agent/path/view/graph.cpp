#include "path/view/graph.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "path/model/gaps.h"

namespace whystall {
namespace {

// Sizes are in pixels, and labels in letters.
constexpr double kHopHeight = 38;
constexpr double kRowPitch = 72;
constexpr double kHopGap = 24;
constexpr double kLetterWidth = 7.4;
constexpr std::size_t kShortestLabel = 20;
constexpr std::size_t kLongestLabel = 45;  // any IPv6 address fits

// The TTL, and who answered.
using Stop = std::pair<int, std::string>;

std::string blame_words(const PathFinding& finding) {
  std::string words = spaced(name_of(finding.kind));
  if (finding.loss_ratio) words += " " + format_loss(*finding.loss_ratio);
  if (finding.added_seconds) words += " +" + format_seconds(*finding.added_seconds);
  return finding.placed ? words : words + "?";
}

class PathGraph {
 public:
  PathGraph(const PathReport& report, const std::vector<PathFinding>& findings) : report_(report) {
    for (const Path& path : report.paths) {
      const std::vector<Stop> route = add_route(path);
      for (const PathFinding& finding : findings) {
        if (finding.severity != Severity::info) blame(route, finding);
      }
    }
  }

  Html draw() {
    place();
    Html shapes;
    Html labels;
    for (const auto& [ends, finding] : links_) draw_link(ends, finding, shapes, labels);
    for (const auto& [stop, round_trip] : stops_) shapes += hop_shape(stop, round_trip);
    return Html(
        R"(<div class="wide"><svg class="path" role="img" aria-label="path" width="{:.0f}" )"
        R"(height="{:.0f}">{}{}</svg></div>)"
        "\n",
        width_, height_, shapes, labels);
  }

 private:
  std::vector<Stop> add_route(const Path& path) {
    std::vector<Stop> route{{0, report_.source}};
    stops_[route[0]];
    // One silent hop stands for all after the last that answered.
    for (std::size_t i = 0; i < std::min(path.answering_length() + 1, path.hops.size()); ++i) {
      const PathHop& hop = path.hops[i];
      if (has_gap_before(path, i)) {
        gaps_.insert(hop.ttl - 1);
        stops_[route.emplace_back(hop.ttl - 1, "")];
      }
      Portion& round_trip = stops_[route.emplace_back(hop.ttl, hop.address)];
      if (hop.mean) round_trip += {*hop.mean, 1};
    }
    if (!path.reached && !route.back().second.empty())
      stops_[route.emplace_back(std::min(route.back().first, kHighestTtl) + 1, "")];
    for (std::size_t i = 1; i < route.size(); ++i) links_.try_emplace({route[i - 1], route[i]});
    return route;
  }

  // A finding may span silent hops, or know only one of its ends.
  void blame(const std::vector<Stop>& route, const PathFinding& finding) {
    const auto index_of = [&](const std::string& address, std::size_t from) {
      while (from < route.size() && route[from].second != address) ++from;
      return from;
    };
    if (finding.from.empty() && finding.to.empty()) return;
    const std::size_t first =
        finding.from.empty() ? index_of(finding.to, 1) - 1 : index_of(finding.from, 0);
    const std::size_t last = finding.to.empty() ? first + 1 : index_of(finding.to, first + 1);
    if (last >= route.size()) return;
    // Where routes part after the known end, the one that goes dark is meant.
    if (finding.to.empty() && finding.kind == PathProblem::unreachable &&
        !route[last].second.empty())
      return;
    for (std::size_t i = first; i < last; ++i) {
      const PathFinding*& marked = links_[{route[i], route[i + 1]}];
      if (!marked) marked = &finding;  // the worst comes first
    }
  }

  void place() {
    std::map<int, std::vector<Stop>> rows;
    std::size_t letters = kShortestLabel;
    std::size_t widest = 1;
    for (const auto& [stop, round_trip] : stops_) {
      rows[stop.first].push_back(stop);
      letters = std::max(letters, std::min(stop.second.size(), kLongestLabel));
      widest = std::max(widest, rows[stop.first].size());
    }
    hop_width_ = kLetterWidth * static_cast<double>(letters) + 16;
    width_ = std::max(static_cast<double>(widest), 2.5) * (hop_width_ + kHopGap);
    double y = 1;
    for (const auto& [ttl, row] : rows) {
      double x = (width_ - static_cast<double>(row.size() - 1) * (hop_width_ + kHopGap)) / 2;
      for (const Stop& stop : row) places_[stop] = {std::exchange(x, x + hop_width_ + kHopGap), y};
      height_ = std::exchange(y, y + kRowPitch) + kHopHeight + 1;
    }
  }

  void draw_link(const std::pair<Stop, Stop>& ends, const PathFinding* finding, Html& shapes,
                 Html& labels) const {
    const auto [x1, top] = places_.at(ends.first);
    const auto [x2, y2] = places_.at(ends.second);
    const double y1 = top + kHopHeight;
    std::string marks;
    if (finding) {
      marks = finding->severity == Severity::critical ? "blamed bad" : "blamed warning";
      labels += Html(R"(<text class="{}" x="{:.0f}" y="{:.0f}">{}</text>)", marks,
                     (x1 + x2) / 2 + 12, (y1 + y2) / 2 + 4, blame_words(*finding));
      if (!finding->placed) marks += " guessed";
    }
    shapes += Html(
        R"(<line class="link {}" data-from="{}" data-to="{}" x1="{:.0f}" y1="{:.0f}" x2="{:.0f}" y2="{:.0f}"/>)",
        marks, ends.first.second, ends.second.second, x1, y1, x2, y2);
  }

  Html hop_shape(const Stop& stop, const Portion& round_trip) const {
    const auto& [ttl, address] = stop;
    std::string facts = ttl == 0 ? "source" : fmt::format("hop {}", ttl);
    if (round_trip.whole > 0) facts += ", " + format_seconds(round_trip.value());
    const std::string name = !address.empty()      ? address
                             : ttl == 0            ? "(not named)"
                             : gaps_.contains(ttl) ? "(not shown)"
                                                   : "(no answer)";
    const auto [x, y] = places_.at(stop);
    return Html(
        R"(<g><title>{0}</title><rect class="hop" x="{1:.0f}" y="{2:.0f}" width="{3:.0f}" height="{4}" rx="6"/>)"
        R"(<text class="address" x="{5:.0f}" y="{2:.0f}" dy="16" text-anchor="middle">{6}</text>)"
        R"(<text x="{5:.0f}" y="{2:.0f}" dy="31" text-anchor="middle">{7}</text></g>)",
        report_.label(address), x - hop_width_ / 2, y, hop_width_, kHopHeight, x,
        name.substr(0, kLongestLabel), facts);
  }

  const PathReport& report_;
  std::map<Stop, Portion> stops_;  // with the mean round trip over the routes
  std::map<std::pair<Stop, Stop>, const PathFinding*> links_;
  std::set<int> gaps_;  // the last TTL of each run of hops that the report lacks
  std::map<Stop, std::pair<double, double>> places_;  // the middle of the top edge
  double hop_width_ = 0;
  double width_ = 0;
  double height_ = 0;
};

}  // namespace

Html path_graph(const PathReport& report, const std::vector<PathFinding>& findings) {
  return PathGraph(report, findings).draw();
}

}  // namespace whystall
