// The paths to the targets that the agent traces.
#pragma once

#include <fmt/format.h>

#include "metrics/series.h"
#include "path/model/path_update.h"

namespace whystall {

struct PathSeries : MetricSet {
  Metric up{this, "whystall_path_up", gauge, "target", "1 if a configured target is being probed."};
  Metric probes{this,
                "whystall_path_probes_total",
                counter,
                "target ttl address previous",
                "Probes sent to one hop of a path, by its address and that of the hop before.",
                at_most(1024)};
  Metric lost{this,
              "whystall_path_lost_probes_total",
              counter,
              "target ttl address previous",
              "Those that got no answer, whether from loss or from an ICMP rate limit.",
              at_most(1024)};
  Metric round_trips{this,
                     "whystall_path_round_trip_seconds_total",
                     counter,
                     "target ttl address previous",
                     "The round trips of those that were answered, added up.",
                     at_most(1024)};
  Metric loss_ratio{this,
                    "whystall_path_loss_ratio",
                    gauge,
                    "target from to",
                    "Real loss over the window, on the link that it was pinned on.",
                    at_most(256)};
  Metric findings{this,
                  "whystall_path_finding",
                  gauge,
                  "target kind severity from to",
                  "1 for each finding about a path over the window.",
                  at_most(512)};
  Metric route_changes{this, "whystall_path_route_changes_total", counter, "target",
                       "Times that flows to a target moved to another route."};

  // Takes all targets at once, since it replaces the findings.
  void fill(const std::vector<PathUpdate>& updates, Nanos now, SeriesStore& store) const {
    store.clear({&up, &findings, &loss_ratio});
    for (const PathUpdate& update : updates) {
      store.at(up, {update.target}).value = update.up ? 1 : 0;
      store.note_seen("target " + update.target, now);
      store.at(route_changes, {update.target}, "target " + update.target).value +=
          static_cast<double>(update.route_changes);
      for (const auto& [hop, counts] : update.hops) {
        const Labels labels{update.target, std::to_string(hop.ttl), hop.address, hop.previous};
        const std::string owner = fmt::format("hop {}", fmt::join(labels, " "));
        store.note_seen(owner, now);
        store.at(probes, labels, owner).value += static_cast<double>(counts.losses.sent);
        store.at(lost, labels, owner).value += static_cast<double>(counts.losses.lost);
        store.at(round_trips, labels, owner).value += to_seconds(counts.round_trips);
      }
      for (const PathFinding& finding : update.findings) {
        const Labels labels{update.target, std::string(name_of(finding.kind)),
                            std::string(name_of(finding.severity)), finding.from, finding.to};
        store.at(findings, labels).value = 1;
        if (finding.loss_ratio && finding.severity != Severity::info)
          store.at(loss_ratio, {update.target, finding.from, finding.to}).value =
              *finding.loss_ratio;
      }
    }
  }
};

inline constexpr PathSeries kPathSeries;

}  // namespace whystall
