#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "stall/fixes/loaders.h"
#include "stall/fixes/pauses.h"
#include "stall/fixes/requests.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// Sockets are named as the unknown cause if they have most of its time.
constexpr double kMostlySockets = 0.5;

std::string work_share(const Ledger& ledger, State state) {
  return format_percent(share(total_in_state(ledger.work, state), total_of(ledger.work)));
}

class NodeExplainer : public ExplainerBase {
 public:
  using ExplainerBase::ExplainerBase;

  void cpu_quota() {
    const CpuQuota quota = value_in(context_.period.node.cpu_quotas, blame_.subject);
    const double cores = ratio(quota.quota_us, quota.period_us);
    cause_.evidence = {
        fmt::format("the CPU quota of {:.3g} cores on cgroup {}", cores, blame_.subject),
        fmt::format("the job was throttled in {} of {} periods", quota.throttled_periods,
                    quota.periods)};
    cause_.advice = {"raise the quota"};
  }

  void cpu_contention() {
    const CpuEvidence cpu = weigh_cpu(context_);
    cause_.evidence = {fmt::format(
        "other processes use {:.1f} of the job's {}, and the job {:.1f}", cpu.foreign_cores,
        format_count(context_.rank.placement.cpus.size(), "CPU"), cpu.own_cores)};
    if (context_.rank.workers > 0) {
      cause_.evidence.push_back(fmt::format("workers spend {} of their busy time waiting for a CPU",
                                            work_share(context_.rank.ledger, State::cpu_wait)));
    }
    std::map<std::pair<std::string, std::string>, std::uint64_t> rivals;
    const auto is_the_jobs = [&](auto one) { return context_.rank.placement.cpus.contains(one); };
    for (const auto& [pid, rival] : context_.period.node.cpu_rivals) {
      if (rival.cpus && std::ranges::none_of(*rival.cpus, is_the_jobs)) continue;
      rivals[{rival.name, rival.cgroup}] += rival.sightings;
    }
    std::string whom = "the other processes";
    if (!rivals.empty()) {
      const auto [name, cgroup] = largest_first(rivals)[0].first;
      whom = cgroup.size() > 1 ? fmt::format("{} (cgroup {})", name, cgroup) : name;
      cause_.subject = cgroup.size() > 1 ? cgroup : "";
      cause_.evidence.push_back("most often seen wanting a CPU: " + whom);
    }
    cause_.advice = {fmt::format("stop or move {}, or {}", whom, how_to_get_own_cpus(context_))};
  }

  void cpu_bound() {
    const RankPeriod& rank = context_.rank;
    const CpuEvidence cpu = weigh_cpu(context_);
    cause_.evidence = {
        fmt::format("making batches takes too much CPU time for {}",
                    format_count(rank.workers, "worker")),
        fmt::format("the loader uses {:.1f} cores, and {:.1f} of the job's {} are idle",
                    cpu.loader_cores, cpu.idle_cores,
                    format_count(rank.placement.cpus.size(), "CPU"))};

    cause_.advice = {"make each sample cheaper: preprocess offline, or decode on the GPU"};
    if (!blame_.subject.empty()) {
      cause_.evidence[0] = fmt::format(
          "making batches takes too much CPU time in {}, outside the job", blame_.subject);
      cause_.advice[0] = "give that process more CPUs or copies, or " + cause_.advice[0];
    } else if (makes_own_batches(rank)) {
      cause_.evidence = {
          fmt::format("the trainer makes its own batches, which takes {} of its time",
                      format_percent(share(cause_.seconds, rank.ledger.observed)))};
    } else if (rank.workers == 0) {
      cause_.evidence[0] = "making batches takes too much CPU time in the loader's threads";
    } else if (find_pauses(rank)) {
      cause_.evidence[0] = "some batches take far more CPU time than the rest";
    } else if (straggler(rank) != 0) {
      cause_.advice = {"give the workers equal work: one has a heavier shard or costlier samples"};
    }
  }

  void memory_pressure() {
    const MemoryGroup group = value_in(context_.period.node.memory_groups, blame_.subject);
    const bool limited = group.limit_hits > 0;
    cause_.evidence = {
        limited ? fmt::format("the memory limit of {} on cgroup {} is too small",
                              format_bytes(static_cast<double>(group.limit)), blame_.subject)
                : "the node has too little free memory to cache the job's data",
        fmt::format("{} a second are evicted and read again",
                    format_bytes(ratio(group.refaulted_bytes, context_.seconds())))};
    cause_.advice = {
        limited ? "raise the limit"
                : "free memory on the node, or read the data in an order that reuses less of it"};
  }

  void worker_startup() {
    const Ledger& ledger = context_.rank.ledger;
    cause_.evidence = {
        "the trainer waits for workers to start and to stop",
        fmt::format("{} started in {}",
                    format_count(static_cast<std::size_t>(ledger.worker_starts), "worker"),
                    format_seconds(ledger.observed))};
    cause_.advice = {"make epochs longer, or keep the workers from one to the next"};
  }

  void unknown() {
    const TimeByState& stall = context_.rank.ledger.stall;
    if (!blame_.subject.empty()) {
      cause_.evidence = {fmt::format(
          "the wait leads to {}, outside the job, and to no CPU, socket or file behind that",
          blame_.subject)};
      cause_.advice = {"look in that process for sleeps, locks and rate limits"};
    } else if (blame_.part == TimePart::unexplained) {
      cause_.evidence = {"the trainer waits, and nothing shows what for"};
      cause_.advice = {"if that code loads, saves or logs, name it under phases in the config"};
    } else if (total_in_state(stall, State::socket) > kMostlySockets * cause_.seconds) {
      cause_.evidence = {
          "the loader waits on sockets whose peer is not known, such as UDP ones, "
          "or on more servers than can be told apart"};
      cause_.advice = {"see the job's sockets with ss -tuinp"};
    } else {
      cause_.evidence = {
          "the loader sleeps, but not on a CPU, a socket or a file that we can name"};
      cause_.advice = {"look in the dataset's code for sleeps, locks and other programs"};
    }
  }
};

}  // namespace

void explain_node(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::node>(blame.reason, NodeExplainer(context, blame, cause));
}

}  // namespace whystall
