#include "stall/verdict/explain.h"

#include <cmath>

#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"

namespace whystall {

double needed_speedup(const RankPeriod& rank) {
  constexpr double kHeadroom = 1.25;  // a loader that only just keeps up stalls at each hiccup
  constexpr double kMostLost = 0.95;  // past this the ratio says little about the need
  const double lost =
      share(std::min(rank.stalled(), rank.lost()) + rank.ledger.cpu_denied, rank.ledger.observed);
  return kHeadroom / (1 - std::min(lost, kMostLost));
}

std::uint64_t round_up_estimate(double value) {
  constexpr double kSlack = 1e-6;
  constexpr double kLargest = 1e18;  // fits the result
  value = std::clamp(value, 1.0, kLargest);
  const double step = std::pow(10, std::max(std::floor(std::log10(value)) - 1, 0.0));
  return static_cast<std::uint64_t>(std::ceil(value / step - kSlack) * step);
}

std::string more_workers(const RankPeriod& rank) {
  const double wanted =
      static_cast<double>(std::max<std::size_t>(rank.workers, 1)) * needed_speedup(rank);
  return fmt::format("raise num_workers from {} to {}", rank.workers, round_up_estimate(wanted));
}

Tid straggler(const RankPeriod& rank) {
  // Of two equal workers, one can have most of the stall by chance.
  constexpr std::size_t kFewestWorkers = 3;
  constexpr double kMostOfIt = 0.7;  // far above the even share of a third or less
  if (rank.workers < kFewestWorkers || rank.ledger.stall_by_worker.empty()) return 0;
  const auto [worker, seconds] = largest_first(rank.ledger.stall_by_worker)[0];
  const double busy_workers = ratio(total_of(rank.ledger.work), rank.ledger.observed);
  // Equal workers that finish together also leave the whole wait to the first of them. They are all
  // busy, though, while a straggler leaves the others idle.
  const bool others_idle = busy_workers < kMostOfIt * static_cast<double>(rank.workers);
  return others_idle && seconds >= kMostOfIt * rank.stalled() ? worker : 0;
}

std::string describe_source(const RankContext& context, DeviceId disk, DeviceId filesystem) {
  const Mount mount = value_in(context.period.mounts, filesystem);
  if (disk == 0) {
    return mount.point.empty() ? "an unknown mount" : mount.point + " (" + mount.type + ")";
  }
  return context.disk_name(disk) + (mount.point.empty() ? "" : " (" + mount.point + ")");
}

void explain_cause(const RankContext& context, const Blame& blame, Cause& cause) {
  cause.subject = blame.subject;
  if (const PeerCounters* peer = find_in(context.nearby.remote.peers, blame.peer)) {
    cause.peer = peer->endpoint;
  }
  switch (info(blame.reason).explainer) {
    case Explainer::storage:
      return explain_storage(context, blame, cause);
    case Explainer::remote:
      return explain_remote(context, blame, cause);
    case Explainer::node:
      return explain_node(context, blame, cause);
    case Explainer::trainer:
      return explain_trainer(context, blame, cause);
    case Explainer::gpu:
      return explain_gpu(context, blame, cause);
  }
}

}  // namespace whystall
