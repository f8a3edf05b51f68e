#include "path/rules/tally.h"

#include "base/maps.h"
#include "path/rules/odds.h"

namespace whystall {
namespace {

// This many answers in a row from one address make it the flow's route, so that one stray answer is
// no move.
constexpr std::uint64_t kSteadyStreak = 3;
// Of one hop of one flow. It bounds the memory of a trace that runs without end.
constexpr std::size_t kMostResponders = 16;
// One short streak can come from a route change, so spraying takes more.
constexpr std::uint64_t kFewestShortStreaks = 2;
// Spraying also gives long streaks by chance, so up to this many for each short one still count as
// spraying.
constexpr std::uint64_t kLongStreaksByChance = 3;

}  // namespace

void Tally::Cell::add_answer(const ProbeOutcome& outcome) {
  if (answers.size() == kMostResponders && !answers.contains(outcome.address)) {
    answers.erase(
        std::ranges::min_element(answers, {}, [](const auto& one) { return one.second.count(); }));
  }
  answers[outcome.address].add(to_seconds(outcome.round_trip), outcome.sent_at);
  answer = outcome.answer;
  refusal = outcome.refusal;
  if (outcome.address != address) {
    if (streak > 0 && streak < kSteadyStreak) ++short_streaks;
    address = outcome.address;
    streak = 0;
  }
  if (++streak != kSteadyStreak) return;
  ++long_streaks;
  if (!steady.empty() && steady != address) {
    move = {outcome.flow, outcome.ttl, steady, address, outcome.sent_at};
  }
  steady = address;
}

bool Tally::Cell::is_sprayed() const {
  return short_streaks >= kFewestShortStreaks &&
         kLongStreaksByChance * short_streaks >= long_streaks;
}

// Sprayed flows all take the same set of routers. Naming the first of them puts those flows on one
// path.
std::string Tally::Cell::responder() const {
  return is_sprayed() && answer == Answer::expired ? answers.begin()->first : address;
}

void Tally::add(const ProbeOutcome& outcome) {
  Flow& flow = flows_[outcome.flow];
  flow.extent.note(outcome);
  Cell& cell = flow.cells[outcome.ttl];
  cell.losses += outcome.as_losses();
  if (outcome.answer != Answer::none) cell.add_answer(outcome);
  if (outcome.answer == Answer::reached && (target_.empty() || outcome.ttl < target_ttl_)) {
    target_ = outcome.address;
    target_ttl_ = outcome.ttl;
  }
}

Tally::Route Tally::route_of(const Flow& flow) const {
  Route route;
  const auto& [furthest, end] = flow.extent;
  for (const auto& [ttl, cell] : flow.cells) {
    if (!cell.answers.empty() && ttl <= std::max(furthest, end)) route[ttl] = cell.responder();
  }
  // A target that seldom answers may have answered only probes with a TTL to spare, which would
  // make this flow's route look longer than the others.
  if (end > target_ttl_ && furthest < target_ttl_ && route[end] == target_ &&
      flow.cells.at(end).losses.fraction() > kSeldomAnswers) {
    route.erase(end);
    route[target_ttl_] = target_;
  }
  return route;
}

Losses Tally::losses_at(const std::vector<FlowId>& flows, int ttl) const {
  Losses losses;
  for (const FlowId flow : flows) {
    if (const Cell* cell = find_in(flows_.at(flow).cells, ttl)) losses += cell->losses;
  }
  return losses;
}

// Whether `flow`, of which only `partial` is known, may take the route `full` and have missed the
// other hops' answers by chance.
bool Tally::explains_silence(const Route& full, const std::vector<FlowId>& full_flows,
                             const Route& partial, FlowId flow) const {
  if (!std::ranges::includes(full, partial)) return false;
  double chance = 1;
  for (const auto& [ttl, address] : full) {
    if (partial.contains(ttl)) continue;
    // At a hop that seldom answers, this flow's own silence counts towards the hop's rate of loss.
    // That errs on the side of one route.
    Losses all = losses_at(full_flows, ttl);
    const Losses own = losses_at({flow}, ttl);
    const bool seldom_answers = all.fraction() > kSeldomAnswers;
    if (seldom_answers) all += own;
    chance *= chance_of_none(1 - all.fraction(), own.sent);
  }
  return chance > kAlmostImpossible;
}

std::map<Tally::Route, std::vector<FlowId>> Tally::group_flows() const {
  std::vector<std::pair<Route, FlowId>> routes;
  routes.reserve(flows_.size());
  for (const auto& [id, flow] : flows_) routes.emplace_back(route_of(flow), id);

  // If only one address ever answers at a TTL, it is filled in for the flows that got no answer
  // there.
  std::map<int, std::map<std::string, std::vector<FlowId>>> answered;
  for (const auto& [route, id] : routes) {
    for (const auto& [ttl, address] : route) answered[ttl][address].push_back(id);
  }
  // The exception is a flow that has fallen silent for good at an earlier hop, which answers the
  // other flows well.
  const auto stops_before = [&](const Route& route, FlowId id, int ttl) {
    const auto first_silent = answered.upper_bound(route.empty() ? 0 : route.rbegin()->first);
    return std::any_of(first_silent, answered.end(), [&](const auto& tier) {
      return tier.first < ttl && std::ranges::none_of(tier.second, [&](const auto& responder) {
               return explains_silence({{tier.first, responder.first}}, responder.second, {}, id);
             });
    });
  };
  for (const auto& [ttl, by_address] : answered) {
    const auto& [address, flows] = *by_address.begin();
    for (auto& [route, id] : routes) {
      const int end = flows_.at(id).extent.end;
      if (by_address.size() == 1 && !route.contains(ttl) && (end == 0 || ttl < end) &&
          !stops_before(route, id, ttl) && explains_silence({{ttl, address}}, flows, {}, id)) {
        route[ttl] = address;
      }
    }
  }

  std::ranges::stable_sort(routes, std::greater{},
                           [](const auto& entry) { return entry.first.size(); });
  std::map<Route, std::vector<FlowId>> groups;
  for (const auto& [route, id] : routes) {
    std::vector<const Route*> fitting;
    for (const auto& [full, flows] : groups) {
      if (explains_silence(full, flows, route, id)) fitting.push_back(&full);
    }
    groups[fitting.size() == 1 ? *fitting[0] : route].push_back(id);
  }
  return groups;
}

PathHop Tally::hop_of(const std::vector<FlowId>& flows, int ttl, const std::string& address) const {
  PathHop hop{{}, ttl};
  std::map<std::string, RoundTrips> answers;
  for (const FlowId flow : flows) {
    const Cell* cell = find_in(flows_.at(flow).cells, ttl);
    if (!cell) continue;
    add_all(answers, cell->answers);
    hop.flows_losing += cell->losses.lost > 0 ? 1 : 0;
    if (!cell->refusal.empty()) hop.refusal = cell->refusal;
  }
  static_cast<Responder&>(hop) = value_in(answers, address).of(address);
  for (const auto& [other, times] : answers) {
    if (other != address) hop.others.push_back(times.of(other));
  }
  hop.set_losses(losses_at(flows, ttl));
  return hop;
}

std::vector<Path> Tally::paths() const {
  std::vector<Path> paths;
  for (auto& [route, flows] : group_flows()) {
    Path& path = paths.emplace_back();
    const auto& cells = flows_.at(flows[0]).cells;
    int last = route.empty() ? cells.begin()->first - 1 : route.rbegin()->first;
    path.reached = !route.empty() && route.rbegin()->second == target_;
    // One silent row shows where it stops, and more would add nothing.
    const Cell* end = find_in(cells, last);
    if (!path.reached && !(end && end->answer == Answer::refused) && cells.contains(last + 1)) {
      ++last;
    }
    for (int ttl = cells.begin()->first; ttl <= last; ++ttl) {
      path.hops.push_back(hop_of(flows, ttl, value_in(route, ttl)));
    }
    std::ranges::sort(flows);
    path.flows = std::move(flows);
  }
  return paths;
}

std::vector<FlowMove> Tally::moves() const {
  std::vector<FlowMove> moves;
  for (const auto& [id, flow] : flows_) {
    for (const auto& [ttl, cell] : flow.cells) {
      if (!cell.move || cell.is_sprayed()) continue;
      moves.push_back(*cell.move);
      break;  // moves at later hops follow from this one
    }
  }
  return moves;
}

}  // namespace whystall
