#include "stall/accounting/lockstep.h"

#include "base/maps.h"

namespace whystall {
namespace {

using SecondsByPart = std::array<double, kTimeParts.size()>;

constexpr std::size_t index_of(TimePart part) { return static_cast<std::size_t>(part); }

// Of two ranks that lose nothing, the one that waits less is the one that the step waits for.
bool holds_up_more(const RankCourse::Stretch& one, const RankCourse::Stretch& other) {
  constexpr std::size_t kWaiting = index_of(TimePart::other_ranks);
  return std::pair(one.lost, other.shares[kWaiting]) > std::pair(other.lost, one.shares[kWaiting]);
}

// The time in which each rank holds up the job.
std::map<Pid, SecondsByPart> time_in_the_lead(const std::map<Pid, RankCourse>& courses) {
  std::set<Nanos> edges;
  std::map<Pid, std::span<const RankCourse::Stretch>> ahead;
  for (const auto& [pid, course] : courses) {
    ahead[pid] = course.stretches();
    for (const RankCourse::Stretch& stretch : course.stretches())
      edges.insert({stretch.span.start, stretch.span.end});
  }
  std::map<Pid, SecondsByPart> led;
  Nanos start = 0;
  for (const Nanos end : edges) {
    const RankCourse::Stretch* worst = nullptr;
    Pid leader = 0;
    for (auto& [pid, stretches] : ahead) {
      while (!stretches.empty() && stretches[0].span.end < end) stretches = stretches.subspan(1);
      if (stretches.empty() || stretches[0].span.start >= end) continue;
      if (worst && !holds_up_more(stretches[0], *worst)) continue;
      worst = stretches.data();
      leader = pid;
    }
    for (std::size_t i = 0; worst && i < kTimeParts.size(); ++i)
      led[leader][i] += worst->shares[i] * to_seconds(end - start);
    start = end;
  }
  return led;
}

void add_share(const std::map<Blame, double>& from, const SecondsByPart& weights,
               std::map<Blame, double>& to) {
  for (const auto& [blame, seconds] : from) {
    if (const double weight = weights[index_of(blame.part)]; weight > 0)
      to[blame] += seconds * weight;
  }
}

}  // namespace

void RankCourse::add(Span span, const TimeSplit& split) {
  Stretch stretch{span};
  for (const TimePart part : kTimeParts) {
    const double part_share = share(split.of(part), to_seconds(span.length()));
    stretch.shares[index_of(part)] = part_share;
    if (is_loss(part)) stretch.lost += part_share;
  }
  stretches_.push_back(stretch);
}

RankPeriod in_lockstep(const std::map<Pid, RankPeriod>& ranks,
                       const std::map<Pid, RankCourse>& courses) {
  TimeSplit split;
  std::map<Blame, double> charges;
  std::map<Blame, double> losses;
  std::map<Pid, double> lost{{courses.begin()->first, 0}};
  double observed = 0;
  for (const auto& [pid, seconds] : time_in_the_lead(courses)) {
    const RankPeriod& rank = ranks.at(pid);
    SecondsByPart weights{};
    for (const TimePart part : kTimeParts) {
      const std::size_t i = index_of(part);
      weights[i] = ratio(seconds[i], rank.ledger.of(part));
      split.add(part, rank.ledger, weights[i]);
      observed += weights[i] * rank.ledger.of(part);
      if (is_loss(part)) lost[pid] += seconds[i];
    }
    add_share(rank.charges, weights, charges);
    add_share(rank.losses, weights, losses);
  }
  RankPeriod together = ranks.at(largest_first(lost)[0].first);
  // No rank's records cover the rest.
  const double unseen = together.ledger.observed - observed;
  static_cast<TimeSplit&>(together.ledger) = std::move(split);
  together.ledger.add(TimePart::compute, Activity{}, unseen);
  together.ledger.observed = std::max(together.ledger.observed, observed);
  // It must not come and go with the leader, since its coming discards what went before.
  for (const auto& [pid, course] : courses)
    together.startup_seconds = std::max(together.startup_seconds, ranks.at(pid).startup_seconds);
  together.charges = std::move(charges);
  together.losses = std::move(losses);
  if (together.gpu.measured > 0) together.gpu.lost = together.lost();
  return together;
}

}  // namespace whystall
