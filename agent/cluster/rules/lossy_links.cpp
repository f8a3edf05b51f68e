// Finds the links that explain the mesh's lost probes.
//
// Each link, router and port with errors is a candidate. It scores by how much likelier the counts
// are if all paths through it lose alike. Clean paths dilute that rate, which clears the hops that
// they share with failing ones. The best candidate takes its paths away, and the rest are scored
// again. Scores are natural logarithms of odds.
//
// Links that the same paths cross cannot be told apart, and are listed together. Sprayed and
// untraced paths have no links, so their loss stays unplaced.
#include "cluster/rules/lossy_links.h"

#include <cmath>

#include "base/maps.h"
#include "base/text.h"
#include "path/model/mesh.h"

namespace whystall {
namespace {

using PathEntry = std::pair<const ProbedPathKey, ProbedPath>;

// What a healthy path is taken to lose: a hundredth of the least loss that is reported. It cannot
// be 0, or one lost probe would score without bound.
constexpr double kUsualLoss = 1e-5;
// More than a single trace asks for, since among a cluster's many paths some lose a few probes by
// chance.
constexpr double kFewestLostInMesh = 5;
// A candidate within odds of about 20 to 1 of the best is named as also possible.
constexpr double kAsLikely = 3;
// The head start of a port that counts errors, about 400 to 1, so that it wins a near tie.
constexpr double kWorthOfErrors = 6;
// The weight of the penalty for paths that lose unequally; see score_of().
constexpr double kCostOfMisfit = 3;
// Bounds the report, and the rounds of scoring.
constexpr std::size_t kMostLinks = 16;
// If the recent part should have lost fewer probes than this, losing none may be chance (the rule
// of three).
constexpr double kFewestExpected = 3;
// A loss is over once it has fallen by this factor, so that one stray loss does not keep it active.
constexpr double kFallOfRecovery = 10;

struct Candidate {
  std::optional<PortKey> port;
  std::string from;
  std::string to;

  auto operator<=>(const Candidate&) const = default;
};

bool is_traced(const ProbedPathKey& key) { return key.path != kSprayedPath && !key.path.empty(); }

class CandidateFinder {
 public:
  explicit CandidateFinder(const ClusterContext& context) : topology_(context.topology) {
    for (const auto& [key, port] : context.facts.ports) {
      if (!port.errors.empty()) suspects_[key.device].push_back(key);
    }
  }

  void add(const PathEntry& entry, std::map<Candidate, PathSet>& candidates) const {
    std::vector<std::string> hops{entry.first.node};
    for (const std::string_view hop : split(entry.first.path)) hops.emplace_back(hop);
    hops.push_back(entry.first.member);
    std::set<Candidate> crossed;
    for (std::size_t i = 1; i < hops.size(); ++i) {
      const std::string& from = hops[i - 1];
      const std::string& to = hops[i];
      if (to == kSilentHop) continue;
      crossed.insert({{}, {}, to});
      if (from != kSilentHop) crossed.insert({{}, from, to});
      for (const PortKey& port : suspects_at(to)) {
        if (enters_by(port, from, to)) crossed.insert({port, {}, "in"});
      }
      for (const PortKey& port : suspects_at(from)) {
        if (leaves_by(port, to)) crossed.insert({port, {}, "out"});
      }
    }
    for (const Candidate& candidate : crossed) candidates[candidate].paths.push_back(&entry);
  }

 private:
  std::vector<PortKey> suspects_at(const std::string& hop) const {
    const PortKey* port = topology_.port_with(hop);
    return port ? value_in(suspects_, port->device) : std::vector<PortKey>();
  }

  std::string device_at(const std::string& hop) const {
    if (const PortKey* port = topology_.port_with(hop)) return port->device;
    const NodeId* node = topology_.node_with(hop);
    return node ? *node : hop;
  }

  // A router answers from the port that the probe came in at, or else from an address of its own.
  bool may_have_come_in_at(const PortKey& port, const std::string& hop) const {
    const PortKey* answering = topology_.port_with(hop);
    return !answering || *answering == port || !topology_.far_end(*answering);
  }

  bool enters_by(const PortKey& port, const std::string& from, const std::string& to) const {
    if (*topology_.port_with(to) == port) return true;
    const Topology::End* far = topology_.far_end(port);
    return far && far->port.device == device_at(from) && may_have_come_in_at(port, to);
  }

  bool leaves_by(const PortKey& port, const std::string& to) const {
    const Topology::End* far = topology_.far_end(port);
    return far && far->port.device == device_at(to) && may_have_come_in_at(far->port, to);
  }

  const Topology& topology_;
  std::map<std::string, std::vector<PortKey>> suspects_;
};

// The logarithm of how much likelier the counts are at their own rate than at the usual one.
double surprise_of(const ProbedPath& path) {
  const double lost = path.lost.whole;
  if (lost <= 0) return 0;
  const double passed = std::max(path.sent.whole - lost, 1.0);
  const double rate = lost / (lost + passed);
  return lost * std::log(rate / kUsualLoss) + passed * std::log((1 - rate) / (1 - kUsualLoss));
}

// A candidate is penalised if its paths' losses differ by more than chance. Otherwise a hop that
// the paths of two faults share would beat both, by explaining more.
double score_of(const Candidate& candidate, const PathSet& set) {
  const double together = surprise_of(set.total());
  double apart = 0;
  for (const PathEntry* entry : set.paths) apart += surprise_of(entry->second);
  const double misfit = std::max(apart - together - static_cast<double>(set.paths.size()), 0.0);
  return together - kCostOfMisfit * misfit + (candidate.port ? kWorthOfErrors : 0);
}

// A loss too slight to show in the recent part is taken to go on.
bool still_loses(const ClusterContext& context, const PathSet& set) {
  const ProbedPath total = set.total();
  const double expected = total.sent.recent * share(total.lost.whole, total.sent.whole);
  const bool is_gone = total.sent.recent == 0 || (expected >= kFewestExpected &&
                                                  total.lost.recent < expected / kFallOfRecovery);
  return !is_gone || !context.sees_now(set.sources(), &NodeFacts::probes);
}

LossyLink describe_link(const ClusterContext& context,
                        const std::map<Candidate, PathSet>& candidates,
                        const std::vector<std::pair<Candidate, double>>& ranked) {
  const auto& [best, best_score] = ranked[0];
  LossyLink link{best.port, best.from, best.to, {}, candidates.at(best)};
  for (const auto& [other, score] : ranked) {
    if (best.port || score < best_score - kAsLikely) break;
    if (other.to != link.to) {
      link.also_possible.insert(other.to);
    } else if (link.from.empty()) {
      link.from = other.from;
    }
  }
  const NodeIds sources = link.through.sources();
  for (const auto& [key, path] : context.facts.paths)
    link.clean_paths_beside += sources.contains(key.node) && path.lost.whole == 0 ? 1 : 0;
  link.is_active = still_loses(context, link.through);
  return link;
}

}  // namespace

bool is_real_loss(const Rise& lost, const Rise& sent) {
  const double least = PathRules().loss_warning;
  return (lost.whole >= kFewestLostInMesh && lost.whole >= least * sent.whole) ||
         (lost.recent >= kFewestLostInMesh && lost.recent >= least * sent.recent);
}

ProbedPath PathSet::total() const {
  ProbedPath sum;
  for (const PathEntry* entry : paths) {
    sum.sent += entry->second.sent;
    sum.lost += entry->second.lost;
    sum.lost_returning += entry->second.lost_returning;
    sum.direction_is_known &= entry->second.direction_is_known;
  }
  return sum;
}

NodeIds PathSet::sources() const {
  NodeIds nodes;
  for (const PathEntry* entry : paths) nodes.insert(entry->first.node);
  return nodes;
}

NodeIds PathSet::ends(const Topology& topology) const {
  NodeIds nodes = sources();
  for (const PathEntry* entry : paths) {
    if (const NodeId* member = topology.node_with(entry->first.member)) nodes.insert(*member);
  }
  return nodes;
}

PathLosses locate_losses(const ClusterContext& context) {
  PathLosses losses;
  std::map<Candidate, PathSet> candidates;
  const CandidateFinder finder(context);
  for (const PathEntry& entry : context.facts.paths) {
    if (is_traced(entry.first)) {
      finder.add(entry, candidates);
    } else if (is_real_loss(entry.second.lost, entry.second.sent)) {
      losses.unplaced.paths.push_back(&entry);
    }
  }
  for (const auto& [candidate, set] : candidates) {
    if (candidate.port)
      std::ranges::copy(set.paths, std::back_inserter(losses.through_ports[*candidate.port].paths));
  }

  while (losses.links.size() < kMostLinks) {
    std::map<Candidate, double> scores;
    for (const auto& [candidate, set] : candidates) {
      const ProbedPath total = set.total();
      if (is_real_loss(total.lost, total.sent)) scores[candidate] = score_of(candidate, set);
    }
    if (scores.empty()) break;
    const LossyLink& link =
        losses.links.emplace_back(describe_link(context, candidates, largest_first(scores)));
    const std::set taken(link.through.paths.begin(), link.through.paths.end());
    for (auto& [candidate, set] : candidates)
      std::erase_if(set.paths, [&](const PathEntry* entry) { return taken.contains(entry); });
  }
  return losses;
}

}  // namespace whystall
