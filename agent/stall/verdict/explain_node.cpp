#include <cmath>

#include <fmt/core.h>

#include "base/maps.h"
#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

// Workers that use less than this in all, and less CPU time than was lost, are not what is slow.
constexpr double kLightLoaderCores = 0.5;

// The advice is to double the limit, since the kernel tells only whether that much would do.
constexpr std::uint64_t kMemoryRaise = 2;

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
    const std::uint64_t wanted =
        round_up_estimate(static_cast<double>(quota.quota_us) * needed_speedup(context_.rank));
    cause_.evidence = {
        fmt::format("the CPU quota of {:.3g} cores on cgroup {}", cores, blame_.subject),
        fmt::format("the job was throttled in {} of {} periods", quota.throttled_periods,
                    quota.periods)};
    const std::string setting =
        quota.v2 ? fmt::format("{} {}", wanted, quota.period_us) : std::to_string(wanted);
    cause_.advice = {
        fmt::format("raise the quota to about {:.3g} cores:", ratio(wanted, quota.period_us)),
        fmt::format("echo '{}' > {}", setting, shell_word(quota.file)),
        "more workers will not help"};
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
    for (const auto& [pid, rival] : context_.period.node.cpu_rivals) {
      rivals[{rival.name, rival.cgroup}] += rival.sightings;
    }
    std::string whom = "the other processes";
    if (!rivals.empty()) {
      const auto [name, cgroup] = largest_first(rivals)[0].first;
      whom = cgroup.size() > 1 ? fmt::format("{} (cgroup {})", name, cgroup) : name;
      cause_.subject = cgroup.size() > 1 ? cgroup : "";
      cause_.evidence.push_back("most often seen wanting a CPU: " + whom);
    }
    cause_.advice = {
        fmt::format("stop or move {}, or give the job CPUs of its own with a cpuset", whom),
        "more workers will not help"};
  }

  void cpu_bound() {
    const RankPeriod& rank = context_.rank;
    const CpuEvidence cpu = weigh_cpu(context_);
    const double loader_cores =
        ratio(total_in_state(rank.ledger.work, State::cpu), rank.ledger.observed);
    cause_.evidence = {
        fmt::format("making batches takes too much CPU time for {}",
                    format_count(rank.workers, "worker")),
        fmt::format("the loader uses {:.1f} cores, and {:.1f} of the job's {} are idle",
                    loader_cores, cpu.idle_cores, format_count(rank.placement.cpus.size(), "CPU"))};

    constexpr std::string_view kCheaper =
        "make each sample cheaper: preprocess offline, or decode on the GPU";
    if (!blame_.subject.empty()) {
      cause_.evidence[0] = fmt::format(
          "making batches takes too much CPU time in {}, outside the job", blame_.subject);
      cause_.advice = {fmt::format("give that process more CPUs or copies, or {}", kCheaper)};
      return;
    }
    if (rank.workers == 0 && 2 * rank.ledger.ran_for_input > cause_.seconds) {
      cause_.evidence = {
          fmt::format("the trainer makes its own batches, and runs for {} of its time to do so",
                      format_percent(share(rank.ledger.ran_for_input, rank.ledger.observed)))};
      cause_.advice = {
          fmt::format("make them ahead in workers: raise num_workers from 0 to {}, or {}",
                      round_up_estimate(needed_speedup(rank) - 1), kCheaper)};
      return;
    }
    if (rank.workers == 0) {
      cause_.evidence[0] = "making batches takes too much CPU time in the loader's threads";
      cause_.advice = {fmt::format("let the loader run more at once, or {}", kCheaper)};
      return;
    }
    const auto workers = static_cast<double>(rank.workers);
    const double wanted = std::ceil(workers * needed_speedup(rank));
    const double room = std::round(cpu.idle_cores);
    if (straggler(rank) != 0) {
      cause_.advice = {"give the workers equal work: one has a heavier shard or costlier samples"};
    } else if (loader_cores < kLightLoaderCores &&
               total_in_state(rank.ledger.work, State::cpu) < cause_.seconds) {
      cause_.evidence[0] = "handing batches over costs more than making them";
      cause_.advice = {"use larger batches, with fewer tensors in each"};
    } else if (room >= 1) {
      cause_.advice = {fmt::format("raise num_workers from {} to {:.0f}, or {}", rank.workers,
                                   std::min(wanted, workers + room), kCheaper)};
    } else {
      cause_.advice = {fmt::format("give the job about {:.0f} CPUs and as many workers, or {}",
                                   std::ceil(cpu.own_cores * needed_speedup(rank)), kCheaper)};
    }
  }

  void memory_pressure() {
    constexpr std::uint64_t kMebibyte = 1 << 20;
    const MemoryGroup group = value_in(context_.period.node.memory_groups, blame_.subject);
    const bool limited = group.limit_hits > 0;
    cause_.evidence = {
        limited ? fmt::format("the memory limit of {} on cgroup {} is too small",
                              format_bytes(static_cast<double>(group.limit)), blame_.subject)
                : "the node has too little free memory to cache the job's data",
        fmt::format("{} a second are evicted and read again",
                    format_bytes(ratio(group.refaulted_bytes, context_.period.seconds)))};
    if (!limited) {
      cause_.advice = {
          "free memory on the node, or read the data in an order that reuses less of it"};
      return;
    }
    const bool twice_is_enough = nearly_fits(group);
    const std::uint64_t wanted = round_up_estimate(ratio(kMemoryRaise * group.limit, kMebibyte));
    cause_.advice = {fmt::format("raise the limit to {} {} MiB, so that the data stays cached:",
                                 twice_is_enough ? "about" : "at least", wanted),
                     fmt::format("echo '{}M' > {}", wanted, shell_word(group.file))};
    if (!twice_is_enough) {
      cause_.advice.emplace_back(
          "if the data cannot fit in memory, it needs faster storage instead");
    }
  }

  void worker_startup() {
    const Ledger& ledger = context_.rank.ledger;
    cause_.evidence = {
        "the trainer waits for workers to start and to stop",
        fmt::format("{} started in {}",
                    format_count(static_cast<std::size_t>(ledger.worker_starts), "worker"),
                    format_seconds(ledger.observed))};
    cause_.advice = {"set persistent_workers=True in the DataLoader, or make epochs longer"};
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
      cause_.advice = {
          "see where it is, as with py-spy dump, and name that code under phases in "
          "the config"};
    } else if (total_in_state(stall, State::socket) > kMostlySockets * cause_.seconds) {
      cause_.evidence = {"the loader waits on sockets whose peer is not known, such as UDP ones"};
      cause_.advice = {"check name resolution; ss -tuinp shows the job's sockets"};
    } else {
      cause_.evidence = {
          "the loader sleeps, but not on a CPU, a socket or a file that we can name"};
      cause_.advice = {
          "look in the dataset's code for sleeps, locks and other programs: py-spy dump shows "
          "where a worker is"};
    }
  }
};

}  // namespace

void explain_node(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::node>(blame.reason, NodeExplainer(context, blame, cause));
}

}  // namespace whystall
