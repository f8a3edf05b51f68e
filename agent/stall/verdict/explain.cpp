#include "stall/verdict/explain.h"

#include <fmt/core.h>

#include <tuple>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/units.h"

namespace whystall {

Blame main_blame(const RankPeriod& rank, Reason reason) {
  // The peer that stands for a service can change from tick to tick, so subjects are weighed first.
  std::map<std::string_view, double> by_subject;
  for (const auto& [blame, seconds] : rank.losses) {
    if (blame.reason == reason) by_subject[blame.subject] += seconds;
  }
  return std::ranges::max_element(rank.losses, {},
                                  [&](const auto& entry) {
                                    const auto& [blame, seconds] = entry;
                                    const double weight = blame.peer != 0
                                                              ? value_in(by_subject, blame.subject)
                                                              : seconds;
                                    return std::tuple(blame.reason == reason, weight, seconds);
                                  })
      ->first;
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

std::string describe_limit(const IoLimit& limit, std::uint64_t value) {
  const std::string_view direction = limit.writes ? "write" : "read";
  return limit.in_bytes
             ? fmt::format("{}/s of {}s", format_bytes(static_cast<double>(value)), direction)
             : fmt::format("{} {} IOPS", value, direction);
}

std::string describe_source(const RankContext& context, DeviceId disk, DeviceId filesystem) {
  const std::string point = context.mount_point(filesystem);
  if (disk != 0) return context.disk_name(disk) + (point.empty() ? "" : " (" + point + ")");
  if (point.empty()) return "an unknown mount";
  return point + " (" + value_in(context.period.mounts, filesystem).type + ")";
}

void explain_cause(const RankContext& context, const Blame& blame, Cause& cause) {
  cause.subject = blame.subject;
  if (const Service* service = context.services.of(blame.peer)) {
    cause.peer = service->counters.endpoint;
    // The window has seen more of the service's addresses than any one tick.
    if (blame.filesystem == 0 || blame.subject != blame.source) cause.subject = cause.peer.name();
  }
  if (is_on_parallel_server(context, blame)) return explain_parallel(context, blame, cause);
  switch (info(blame.reason).explainer) {
    case Explainer::parallel:
      return explain_parallel(context, blame, cause);
    case Explainer::storage:
      return explain_storage(context, blame, cause);
    case Explainer::remote:
      return explain_remote(context, blame, cause);
    case Explainer::node:
      return explain_node(context, blame, cause);
    case Explainer::trainer:
      return explain_trainer(context, blame, cause);
    case Explainer::loader:
      return explain_loader(context, blame, cause);
    case Explainer::hang:
      return explain_hang(context, blame, cause);
    case Explainer::gpu:
      return explain_gpu(context, blame, cause);
  }
}

}  // namespace whystall
