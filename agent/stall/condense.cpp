#include "stall/condense.h"

#include "base/maps.h"
#include "stall/verdict/code.h"
#include "stall/verdict/services.h"

namespace whystall {
namespace {

constexpr std::size_t kMostStepsKept = 16;
constexpr std::size_t kMostStepsOfALife = 256;
constexpr std::size_t kMostStacksOfALife = 48;
constexpr std::size_t kMostWorkersKept = 64;
constexpr std::size_t kMostProcessesKept = 512;
constexpr std::size_t kMostNeighboursKept = 32;
constexpr std::size_t kMostSourcesKept = 256;

void condense_rank(RankPeriod& rank, std::size_t most_steps = kMostStepsKept) {
  Ledger& ledger = rank.ledger;
  if (ledger.steps && ledger.steps->latest.size() > most_steps) {
    std::vector<Step>& steps = ledger.steps->latest;
    steps.erase(steps.begin(), steps.end() - static_cast<std::ptrdiff_t>(most_steps));
    steps.shrink_to_fit();
  }
  keep_largest(ledger.stall_by_worker, kMostWorkersKept, std::identity());
}

// Servers and subjects come and go. The small ones are added to the largest of their kind.
template <typename Key>
void merge_smallest(std::map<Key, double>& table, auto kind_of) {
  if (table.size() <= kMostSourcesKept) return;
  std::map<decltype(kind_of(Key())), Key> largest;
  std::size_t place = 0;
  for (const auto& [key, amount] : largest_first(table)) {
    const auto [heir, is_first] = largest.try_emplace(kind_of(key), key);
    if (++place <= kMostSourcesKept / 2 || is_first) continue;
    table[heir->second] += amount;
    table.erase(key);
  }
}

// A report names only the ends of a stack, so the largest stack stands for all with those ends.
CodeProfile by_ends(const CodeProfile& profile) {
  std::map<std::tuple<CodeLine, CodeLine, State>, SharedFrame> largest;
  CodeProfile merged;
  for (const CodeProfile::Entry& entry : profile.largest_first()) {
    const CodeShare ends = ends_of(lines_from(entry.top));
    const std::tuple key(ends.at, ends.from.value_or(CodeLine()), entry.state);
    if (largest.size() < kMostStacksOfALife) largest.try_emplace(key, entry.top);
    if (const SharedFrame* top = find_in(largest, key))
      merged.add(*top, entry.state, entry.seconds);
  }
  return merged;
}

void condense_processes(JobPeriod& job) {
  if (job.all_pids.size() > kMostProcessesKept)
    job.all_pids = {job.loader_pids.begin(), job.loader_pids.end()};
}

// Jobs take turns, each with the peers that it has waited for most.
void condense_peers(std::map<PeerId, PeerCounters>& peers) {
  std::map<PeerId, double> waited;
  for (const auto& [id, peer] : peers)
    waited[id] = seconds_waited_for(peer) + to_seconds(peer.silence.value);
  std::erase_if(peers, [&](const auto& entry) { return waited.at(entry.first) <= 0; });
  std::vector<PeerId> ids;
  std::vector<Claim> claims;
  for (const auto& [id, seconds] : largest_first(waited)) {
    if (seconds <= 0) break;
    ids.push_back(id);
    claims.push_back({{0, std::to_string(peers.at(id).client.value_or(0))}});
  }
  const std::vector<bool> granted = grant_fairly(kMostSourcesKept, claims);
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (!granted[i]) peers.erase(ids[i]);
  }
}

void condense_node(NodeCounters& node) {
  const auto requests = [](const IoUse& use) { return use.requests; };
  const auto count = [](const Histogram& latencies) { return latencies.count(); };
  keep_largest(node.io_owners, kMostNeighboursKept, requests);
  keep_largest(node.io_submitters, kMostNeighboursKept, requests);
  keep_largest(node.cpu_rivals, kMostNeighboursKept, [](const auto& one) { return one.sightings; });
  keep_largest(node.file_waits, kMostSourcesKept, count);
  keep_largest(node.remote.fuse, kMostSourcesKept, count);
  // A limit that was not reached may still bound what a fix can gain.
  keep_largest(node.cpu_quotas, kMostSourcesKept,
               [](const auto& one) { return one.throttled + 1; });
  keep_largest(node.memory_groups, kMostSourcesKept, [](const auto& one) {
    return one.limit_hits + one.refaulted_bytes + (one.limit > 0 ? 1U : 0U);
  });
  condense_peers(node.remote.peers);
  if (node.remote.lustre) {
    for (auto& [filesystem, client] : *node.remote.lustre) client.keep_busiest(kMostNeighboursKept);
  }
  std::erase_if(node.disks, [](const auto& entry) {
    return !entry.second.ever_used && !entry.second.has_requests() && entry.second.in_flight() == 0;
  });

  // The ranks have their own sums of these. Only a FUSE daemon's waits are looked up again.
  node.gpu.calls.clear();
  std::set<Tid> daemons;
  for (const auto& [filesystem, daemon] : node.remote.fuse_daemons) daemons.insert(daemon);
  std::erase_if(node.remote.flows,
                [&](const auto& entry) { return !daemons.contains(entry.first.owner); });
}

}  // namespace

void condense(Period& period) {
  condense_node(period.node);
  for (auto& [id, job] : period.jobs) {
    for (auto& [pid, rank] : job.ranks) condense_rank(rank);
    if (job.together) condense_rank(*job.together);
    condense_processes(job);
  }
}

void condense_for_life(RankPeriod& rank) {
  condense_rank(rank, kMostStepsOfALife);
  Ledger& ledger = rank.ledger;
  for (auto& [part, profile] : ledger.code) profile = by_ends(profile);
  for (TimeByState* table : {&ledger.stall, &ledger.checkpoint, &ledger.overhead,
                             &ledger.unexplained, &ledger.work, &ledger.file_wait_counts})
    merge_smallest(*table, [](const Activity& one) { return std::pair(one.state, one.hands_off); });
  for (auto* table : {&rank.charges, &rank.losses})
    merge_smallest(*table,
                   [](const Blame& one) { return std::tuple(one.reason, one.hop, one.part); });
  keep_largest(ledger.outsiders, kMostNeighboursKept, std::identity());
  // A blame has its subject's name already.
  while (ledger.names.size() > kMostSourcesKept) ledger.names.erase(ledger.names.begin());
}

void condense_for_life(JobPeriod& job) {
  for (auto& [pid, rank] : job.ranks) condense_for_life(rank);
  if (job.together) condense_for_life(*job.together);
  condense_processes(job);
  if (job.outsiders.size() > kMostProcessesKept) job.outsiders.clear();
}

}  // namespace whystall
