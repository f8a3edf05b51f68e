#include "stall/needs.h"

#include "base/maps.h"

namespace whystall {
namespace {

// The share of its time that a trainer must wait on files before the costlier I/O hooks are
// attached, or on an outsider before that is watched. It is well under the default threshold, so
// that they are there by the time a verdict needs them.
constexpr double kWorthTracing = 0.02;

// Probes are extra traffic, so they go only where they could change a verdict: to a rank with this
// share of its loss undecided, and to its peers that have this share of its worst peer's time.
constexpr double kWorthProbing = 0.2;

// The probes' fixed rate is shared among the peers, and each needs several answers.
constexpr std::size_t kMostPeersProbed = 4;

}  // namespace

bool waits_for_io(const Period& tick) {
  for (const auto& [id, job] : tick.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      // Without the hooks, a fault on a mapped file can look like a wait for memory.
      double waited = 0;
      for (const TimePart part : kLosses) {
        waited += total_where(rank.ledger.losses_in(part), [](const Activity& activity) {
          return activity.is_on_file() || activity.state == State::memory;
        });
      }
      if (waited > kWorthTracing * rank.ledger.observed) return true;
    }
  }
  return false;
}

std::map<PeerId, Endpoint> peers_to_probe(const Period& tick, double threshold) {
  std::vector<PeerId> wanted;
  std::vector<Claim> claims;
  for (const auto& [id, job] : tick.jobs) {
    std::map<PeerId, double> undecided;
    for (const auto& [pid, rank] : job.ranks) {
      if (rank.is_stalled(threshold) && total_of(rank.undecided) >= kWorthProbing * rank.lost())
        add_all(undecided, rank.undecided);
    }
    const auto worst_first = largest_first(undecided);
    for (const auto& [peer, seconds] : worst_first) {
      if (seconds < kWorthProbing * worst_first[0].second) break;
      if (!tick.node.remote.peers.contains(peer) || std::ranges::count(wanted, peer) > 0) continue;
      wanted.push_back(peer);
      claims.push_back({job.claimant()});
    }
  }
  const std::vector<bool> granted = grant_fairly(kMostPeersProbed, claims);
  std::map<PeerId, Endpoint> chosen;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (granted[i]) chosen[wanted[i]] = tick.node.remote.peers.at(wanted[i]).endpoint;
  }
  return chosen;
}

std::map<Pid, Claimant> outsiders_to_watch(const Period& tick) {
  std::map<Pid, Claimant> outsiders;
  for (const auto& [id, job] : tick.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      for (const auto& [outsider, seconds] : rank.ledger.outsiders) {
        if (seconds > kWorthTracing * rank.ledger.observed) outsiders[outsider] = job.claimant();
      }
    }
  }
  return outsiders;
}

std::vector<Tid> threads_to_follow(const Period& tick, double threshold) {
  std::map<Tid, double> lost;
  for (const auto& [id, job] : tick.jobs) {
    for (const auto& [pid, rank] : job.ranks) {
      if (!rank.is_stalled(threshold)) continue;
      for (const auto& [tid, seconds] : rank.ledger.lost_to_thread) {
        if (seconds > kWorthTracing * rank.ledger.observed) lost[tid] += seconds;
      }
      // Which of them is late is a matter of chance.
      for (const auto& [tid, times] : rank.ledger.worker_times) {
        if (rank.stalled() >= threshold * rank.ledger.observed) lost[tid] += 0;
      }
    }
  }
  std::vector<Tid> threads;
  for (const auto& [tid, seconds] : largest_first(lost)) threads.push_back(tid);
  return threads;
}

Needs needs_of(const Analyzer& analyzer, double threshold) {
  const Period& tick = analyzer.preview();
  Needs needs{peers_to_probe(tick, threshold), outsiders_to_watch(tick), analyzer.roles()};
  needs.roles.stacks.followed = threads_to_follow(tick, threshold);
  return needs;
}

}  // namespace whystall
