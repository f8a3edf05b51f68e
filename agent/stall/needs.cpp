#include "stall/needs.h"

#include <functional>

#include "base/maps.h"

namespace whystall {
namespace {

// The share of its time that a trainer must wait on files before the costlier I/O hooks are
// attached. It is well under the default threshold, so that they are there by the time a verdict
// needs them.
constexpr double kIoWorthTracing = 0.02;

// Probes are extra traffic, so they go only where they could change a verdict: to a rank with this
// share of its loss undecided, and to its peers that have this share of the worst peer's time.
constexpr double kWorthProbing = 0.2;

// The probes' fixed rate is shared among the peers, and each needs several answers.
constexpr std::size_t kMostPeersProbed = 4;

}  // namespace

bool waits_for_io(const Period& tick) {
  for (const auto& [id, job] : tick.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      const double waited = total_where(rank.ledger.stall, std::mem_fn(&Activity::is_on_file)) +
                            total_in_state(rank.ledger.stall, State::memory);
      if (waited + rank.checkpointing() > kIoWorthTracing * rank.ledger.observed) return true;
    }
  }
  return false;
}

std::map<PeerId, Endpoint> peers_to_probe(const Period& tick, double threshold) {
  std::map<PeerId, double> undecided;
  for (const auto& [id, job] : tick.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      if (rank.is_stalled(threshold) && total_of(rank.undecided) >= kWorthProbing * rank.lost())
        add_all(undecided, rank.undecided);
    }
  }
  std::map<PeerId, Endpoint> chosen;
  const double most = undecided.empty() ? 0 : largest_first(undecided)[0].second;
  for (const auto& [id, seconds] : largest_first(undecided)) {
    if (chosen.size() == kMostPeersProbed || seconds < kWorthProbing * most) break;
    if (const PeerCounters* peer = find_in(tick.node.remote.peers, id)) chosen[id] = peer->endpoint;
  }
  return chosen;
}

Needs needs_of(const Analyzer& analyzer, double threshold) {
  return {peers_to_probe(analyzer.preview(), threshold), analyzer.roles()};
}

}  // namespace whystall
