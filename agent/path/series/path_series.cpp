#include "path/series/path_series.h"

#include <fmt/format.h>

namespace whystall {

void record_paths(const std::vector<PathUpdate>& updates, Nanos now, SeriesStore& store) {
  store.clear(metric::kPathUp);
  store.clear(metric::kPathFinding);
  store.clear(metric::kPathLoss);
  for (const PathUpdate& update : updates) {
    store.at(metric::kPathUp, {update.target}).value = update.up ? 1 : 0;
    store.note_seen("target " + update.target, now);
    store.at(metric::kPathRouteChanges, {update.target}, "target " + update.target).value +=
        static_cast<double>(update.route_changes);
    for (const auto& [hop, counts] : update.hops) {
      const Labels labels{update.target, std::to_string(hop.ttl), hop.address, hop.previous};
      const std::string owner = fmt::format("hop {}", fmt::join(labels, " "));
      store.note_seen(owner, now);
      store.at(metric::kPathProbes, labels, owner).value += static_cast<double>(counts.losses.sent);
      store.at(metric::kPathLost, labels, owner).value += static_cast<double>(counts.losses.lost);
      store.at(metric::kPathRoundTrip, labels, owner).value += to_seconds(counts.round_trips);
    }
    for (const PathFinding& finding : update.findings) {
      store
          .at(metric::kPathFinding,
              {update.target, std::string(name_of(finding.kind)),
               std::string(name_of(finding.severity)), finding.from, finding.to})
          .value = 1;
      if (finding.loss_ratio && finding.severity != Severity::info) {
        store.at(metric::kPathLoss, {update.target, finding.from, finding.to}).value =
            *finding.loss_ratio;
      }
    }
  }
}

}  // namespace whystall
