#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "stall/verdict/explain.h"

namespace whystall {
namespace {

class LoaderExplainer : public ExplainerBase {
 public:
  using ExplainerBase::ExplainerBase;

  void hand_off() {
    const Ledger& ledger = context_.rank.ledger;
    const auto hands_off = [](const Activity& activity) { return activity.hands_off; };
    say("pickling batches and passing them between processes costs more than making them");
    if (const double handing = total_where(ledger.work, hands_off);
        handing + ledger.ran_for_input > 0) {
      say("it takes {:.1f} cores in the loader, and the trainer runs for {} of its time to take "
          "them",
          ratio(handing, ledger.observed),
          format_percent(share(ledger.ran_for_input, ledger.observed)));
    } else {
      say("the workers use only {:.1f} cores, and the trainer waits for their threads that pass "
          "batches on",
          weigh_cpu(context_).loader_cores);
    }
    cause_.advice = {
        "have collate_fn return a few large tensors, which go through shared memory; NumPy arrays "
        "and lists are pickled through a pipe",
        "if it does already, use larger batches"};
  }

  void lock() {
    if (blame_.subject.empty()) {
      say("the loaders take turns at a lock");
      cause_.advice = {
          "give each loader a handle of its own, or hold the lock for less of each sample"};
    } else {
      say("the loaders wait for a lock on a file, which {} holds", blame_.subject);
      cause_.advice = {
          "give the job a cache or a lock file of its own, or have that process hold the lock for "
          "less time"};
    }
    say_share_of_work(State::lock);
  }

  void oversubscription() {
    const RankPeriod& rank = context_.rank;
    say("each of {} computes in {}, on {} in all", format_count(rank.workers, "worker"),
        format_count(rank.ledger.pool_threads + 1, "thread"),
        format_count(rank.placement.cpus.size(), "CPU"));
    say_share_of_work(State::cpu_wait);
    cause_.advice = {
        "set OMP_NUM_THREADS=1, and likewise any count of threads that the workers set themselves"};
  }

  void cpu_affinity() {
    const Placement& placement = context_.rank.placement;
    cause_.subject = "CPUs " + list_of(placement.cpus);
    say("the workers' affinity mask holds them to {} ({}), although the trainer has {} more",
        format_count(placement.cpus.size(), "CPU"), list_of(placement.cpus),
        placement.unused_cpus.size());
    say("{:.1f} of those are idle", weigh_cpu(context_).idle_beyond_mask);
    cause_.advice = {
        "unpin the workers: look for sched_setaffinity, KMP_AFFINITY or OMP_PROC_BIND, or reset "
        "the mask in worker_init_fn"};
  }

  void backoff() {
    say("the loaders sleep after short replies from {}, as they do when it answers 503 or 429",
        blame_.subject);
    for (const auto& entry : context_.nearby.remote.peers) {
      const PeerCounters& peer = context_.services.of(entry.first)->counters;
      if (peer.endpoint.name() != blame_.subject) continue;
      cause_.peer = peer.endpoint;
      say("{} of its {} replies were too short to be data", peer.short_replies(),
          peer.first_byte.count());
      break;
    }
    say("no reply is read, so tiny objects and sleeps of the loader's own would look the same");
    cause_.advice = {fmt::format(
        "make fewer, larger requests, cache the data, or have the rate limit of {} raised",
        blame_.subject)};
  }

  void name_lookup() {
    say("the loaders wait for DNS");
    say_share_of_work(State::name_lookup);
    cause_.advice = {
        "keep connections open between requests, or run a caching resolver on the node"};
  }

 private:
  // "0-3,8"
  static std::string list_of(const std::set<std::uint32_t>& cpus) {
    std::string text;
    for (const std::uint32_t cpu : cpus) {
      if (!cpus.contains(cpu - 1)) {
        text += fmt::format("{}{}", text.empty() ? "" : ",", cpu);
      } else if (!cpus.contains(cpu + 1)) {
        text += fmt::format("-{}", cpu);
      }
    }
    return text;
  }

  void say_share_of_work(State state) {
    const TimeByState& work = context_.rank.ledger.work;
    if (const double part = share(total_in_state(work, state), total_of(work)); part > 0)
      say("{} of their busy time goes on {}", format_percent(part),
          state == State::cpu_wait ? "waiting for a CPU" : "that");
  }
};

}  // namespace

void explain_loader(const RankContext& context, const Blame& blame, Cause& cause) {
  call_method_for<Explainer::loader>(blame.reason, LoaderExplainer(context, blame, cause));
}

}  // namespace whystall
