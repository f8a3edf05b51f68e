#include "stall/verdict/attribution.h"

#include <functional>

#include "base/maps.h"
#include "stall/fixes/loaders.h"
#include "stall/verdict/parallel.h"
#include "stall/verdict/sources.h"

namespace whystall {
namespace {

// A mount with a stuck request is slow, not dead, while its other waits add up to more than this
// share of the stuck ones.
constexpr double kStillServing = 0.25;

// Workers that use less than this in all have CPU time to spare.
constexpr double kLightLoaderCores = 0.5;
// One pickles, and one shares descriptors. More than that are a pool which computes.
constexpr std::size_t kThreadsThatPassOn = 2;

// A worker's own loop makes the batches, and its other threads pass them on. Those are seldom
// sampled, so their stacks cannot be relied on to say so.
bool waits_for_hand_off(const RankPeriod& rank) {
  const Ledger& ledger = rank.ledger;
  if (rank.stall_by_loader_size.empty() || ledger.pool_threads > kThreadsThatPassOn ||
      makes_own_batches(rank) ||
      total_in_state(ledger.work, State::cpu) >= kLightLoaderCores * ledger.observed)
    return false;
  if (ledger.worker_starts > 0) return false;  // the loops of those that have left are not listed
  Portion beside_loops;
  for (const auto& [thread, seconds] : ledger.lost_to_thread)
    beside_loops += {ledger.worker_times.contains(thread) ? 0 : seconds, seconds};
  return beside_loops.value() > 0.5;
}

class Attributor {
 public:
  explicit Attributor(const RankContext& context)
      : context_(context),
        cpu_(weigh_cpu(context)),
        memory_(weigh_memory(context)),
        waits_for_hand_off_(waits_for_hand_off(context.rank)) {}

  Attribution run() {
    const Ledger& ledger = context_.rank.ledger;
    for (const auto& [activity, seconds] : ledger.stall) divide(activity, seconds);
    part_ = TimePart::checkpoint;
    for (const auto& [activity, seconds] : ledger.checkpoint) divide_checkpoint(activity, seconds);
    part_ = TimePart::overhead;
    for (const auto& [activity, seconds] : ledger.overhead) charge_overhead(activity, seconds);
    part_ = TimePart::unexplained;
    for (const auto& [activity, seconds] : ledger.unexplained)
      charge(Reason::unknown, owner_of(activity), activity, seconds);
    place_latencies();
    return std::move(result_);
  }

 private:
  std::string source_of(const Activity& activity) const {
    return activity.disk != 0 ? context_.disk_name(activity.disk)
                              : context_.mount_point(activity.filesystem);
  }

  std::string owner_of(const Activity& activity) const {
    return value_in(context_.rank.ledger.names, activity.owner);
  }

  double charge(Blame blame, double seconds) {
    if (seconds <= kRoundingError) return 0;
    blame.part = part_;
    result_.charges[blame] += seconds;
    return seconds;
  }

  double charge(Reason reason, std::string subject, const Activity& activity, double seconds) {
    return charge({reason, info(reason).hop, std::move(subject), source_of(activity),
                   activity.filesystem, activity.disk},
                  seconds);
  }

  // Quick opens and stats would outnumber slow reads.
  Histogram file_latencies() const {
    const Ledger& ledger = context_.rank.ledger;
    const Histogram reads = total_of(ledger.reads);
    return 2 * reads.sum > ledger.file_waits.sum ? reads : ledger.file_waits;
  }

  // Single waits cannot be divided among hops, so each histogram of latencies goes whole to the hop
  // that was charged most of its time.
  void place_latencies() {
    const Ledger& ledger = context_.rank.ledger;
    std::map<Hop, double> on_files{{Hop::endpoint, 0}};
    std::map<PeerId, std::map<Hop, double>> on_sockets;
    for (const auto& [blame, seconds] : result_.charges) {
      if (blame.part != TimePart::input) continue;
      if (blame.filesystem != 0 || blame.disk != 0) {
        on_files[blame.reason == Reason::memory_pressure ? Hop::endpoint : blame.hop] += seconds;
      } else if (blame.peer != 0) {
        on_sockets[blame.peer][blame.hop] += seconds;
      }
    }
    on_files.erase(Hop::unattributed);
    result_.latencies[Hop::ingest] = ledger.node_bursts;
    result_.latencies[largest_first(on_files)[0].first] += file_latencies();
    for (const auto& [id, hops] : on_sockets) {
      const Service* service = context_.services.of(id);
      if (!service) continue;
      for (const PeerId member : service->members) {
        if (const PeerCounters* peer = find_in(context_.period.node.remote.peers, member))
          result_.latencies[largest_first(hops)[0].first] += peer->first_byte;
      }
    }
  }

  // Nothing on this node sees inside an RDMA transfer, so a port in trouble takes the whole wait.
  bool charge_fabric(const Activity& activity, double seconds, Reason reason) {
    const FabricEvidence fabric = weigh_fabric(context_, activity.filesystem);
    if (!fabric.trouble) return false;
    const std::string mount = context_.mount_point(activity.filesystem);
    charge({reason, Hop::network, reason == Reason::rdma ? fabric.port : mount, mount,
            activity.filesystem},
           seconds);
    return true;
  }

  // Charges the part of the wait that was for known servers, and returns it. If a `reason` is
  // given, all of that goes to it, and the evidence only chooses the hops.
  double divide_among_servers(const Activity& activity, double seconds,
                              std::optional<Reason> reason = {}) {
    const std::string mount = context_.mount_point(activity.filesystem);
    double charged = 0;
    for (const WaitSource& source : sources_of(context_, activity)) {
      PeerEvidence evidence = evidence_on(source.peer, activity, context_);
      if (source.hangs) evidence.shares = {{Reason::slow_server, 1}};
      if (source.silent) evidence.shares = {{Reason::unresponsive, 1}};
      if (source.silent || source.recovers || evidence.needs_probes)
        result_.undecided[source.peer] += seconds * source.share;

      const std::string server = context_.peer_name(source.peer);
      for (const auto& [found, part] : evidence.shares) {
        // Metadata calls to a slow or distant server are told as slow_metadata, since fewer calls
        // cure both. Loss and queues keep their own reasons, since they need other fixes.
        const bool is_metadata = activity.state == State::metadata &&
                                 (found == Reason::slow_server || found == Reason::distance);
        const Reason told = reason.value_or(is_metadata ? Reason::slow_metadata : found);
        charged += charge({told, info(found).hop, told == found || mount.empty() ? server : mount,
                           mount.empty() ? server : mount, activity.filesystem, 0, source.peer},
                          seconds * source.share * part);
      }
    }
    return charged;
  }

  // As above, for the servers of Lustre and GPFS.
  double charge_shares(const std::vector<ServerShare>& shares, const Activity& activity,
                       double seconds, std::optional<Reason> reason = {}) {
    const std::string mount = context_.mount_point(activity.filesystem);
    double charged = 0;
    for (const ServerShare& one : shares) {
      charged += charge({reason.value_or(one.reason), one.hop, reason ? mount : one.subject, mount,
                         activity.filesystem},
                        seconds * one.share);
    }
    return charged;
  }

  void divide_checkpoint(const Activity& activity, double seconds) {
    const auto shares = shares_on_parallel_mount(context_, activity);
    if (shares.empty() && charge_fabric(activity, seconds, Reason::slow_write)) return;
    seconds -= charge_shares(shares, activity, seconds, Reason::slow_write);
    seconds -= divide_among_servers(activity, seconds, Reason::slow_write);
    if (activity.is_on_file()) {
      charge(Reason::slow_write, source_of(activity), activity, seconds);
    } else {
      const bool is_known = activity.state != State::other && activity.state != State::socket &&
                            activity.state != State::lock && activity.state != State::name_lookup;
      charge({Reason::slow_write, is_known ? Hop::ingest : Hop::unattributed}, seconds);
    }
  }

  void charge_overhead(const Activity& activity, double seconds) {
    if (activity.state == State::gil || activity.state == State::garbage)
      return divide(activity, seconds);
    const std::string mount = context_.mount_point(activity.filesystem);
    const PeerCounters* peer = find_in(context_.period.node.remote.peers, activity.peer);
    charge(Reason::blocking_call,
           peer && !peer->endpoint.address.empty() ? peer->endpoint.name()
           : !mount.empty()                        ? mount
                                                   : owner_of(activity),
           activity, seconds);
  }

  // Of the CPU time that goes on input. The job's queue for a CPU is divided likewise.
  double hand_off_share() const {
    const Ledger& ledger = context_.rank.ledger;
    const double handing =
        total_where(ledger.work, [](const Activity& one) { return one.hands_off; });
    if (handing <= 0) return 0;
    return share(handing + ledger.ran_for_input,
                 total_in_state(ledger.work, State::cpu) + ledger.ran_for_input);
  }

  Reason reason_to_run(const Activity& activity) const {
    if (activity.hands_off) return Reason::hand_off;
    if (activity.owner != 0) return Reason::cpu_bound;
    if (cpu_.is_confined) return Reason::cpu_affinity;
    if (cpu_.is_oversubscribed) return Reason::oversubscription;
    return waits_for_hand_off_ ? Reason::hand_off : Reason::cpu_bound;
  }

  void divide(const Activity& activity, double seconds) {
    switch (activity.state) {
      case State::read:
      case State::fault:
      case State::metadata:
      case State::write:
        divide_file_wait(activity, seconds);
        break;
      case State::cpu_wait: {
        const double quota =
            charge(Reason::cpu_quota, cpu_.quota_cgroup, activity, seconds * cpu_.quota_share);
        const double rivals =
            charge(Reason::cpu_contention, {}, activity, seconds * cpu_.contention_share);
        const double own = seconds - quota - rivals;
        const double handing = charge(Reason::hand_off, {}, activity, own * hand_off_share());
        charge(reason_to_run(activity), owner_of(activity), activity, own - handing);
        break;
      }
      case State::cpu:
        if (!activity.hands_off)
          seconds -=
              charge(Reason::cpu_contention, {}, activity, seconds * cpu_.running_contention_share);
        charge(reason_to_run(activity), owner_of(activity), activity, seconds);
        break;
      case State::copy:
        charge(Reason::slow_copy, {}, activity, seconds);
        break;
      case State::startup:
        charge(Reason::worker_startup, {}, activity, seconds);
        break;
      case State::socket:
        charge(Reason::unknown, {}, activity, seconds - divide_among_servers(activity, seconds));
        break;
      case State::memory:
        charge(memory_.group ? Reason::memory_pressure : Reason::unknown, memory_.cgroup, activity,
               seconds);
        break;
      case State::gil:
        charge(Reason::gil, owner_of(activity), activity, seconds);
        break;
      case State::garbage:
        charge(Reason::garbage_collection, {}, activity, seconds);
        break;
      case State::lock:
        charge(Reason::lock, owner_of(activity), activity, seconds);
        break;
      case State::name_lookup:
        charge(Reason::name_lookup, {}, activity, seconds);
        break;
      case State::backoff: {
        const Service* service = context_.services.of(activity.peer);
        if (service && service->is_the_rest()) {
          charge(Reason::unknown, {}, activity, seconds);
          break;
        }
        const std::string server = context_.peer_name(activity.peer);
        charge(
            {.reason = Reason::backoff, .hop = Hop::endpoint, .subject = server, .source = server},
            seconds);
        break;
      }
      case State::other:
        charge(Reason::unknown, owner_of(activity), activity, seconds);
        break;
    }
  }

  bool others_complete(const Activity& stuck) const {
    const auto waits = [&](bool are_stuck) {
      return total_where(context_.rank.ledger.work, [&](const Activity& activity) {
        return activity.is_on_file() && activity.filesystem == stuck.filesystem &&
               activity.stuck == are_stuck;
      });
    };
    return waits(false) > kStillServing * waits(true);
  }

  void divide_file_wait(const Activity& activity, double seconds) {
    const std::string source = source_of(activity);
    const DiskEvidence disk = weigh_disk(context_, activity.disk, activity.state == State::write);
    if (disk.limit) {
      seconds -= charge(Reason::io_limit, disk.limit->cgroup, activity, seconds * disk.held_share);
    }
    const auto shares = shares_on_parallel_mount(context_, activity);
    if (shares.empty() && charge_fabric(activity, seconds, Reason::rdma)) return;
    if (shares.empty() && activity.stuck && !others_complete(activity)) {
      // Name the server if it has fallen silent, and otherwise the mount.
      if (std::ranges::any_of(sources_of(context_, activity), &WaitSource::silent)) {
        seconds -= divide_among_servers(activity, seconds);
      }
      charge(Reason::unresponsive, source, activity, seconds);
      return;
    }
    if (activity.is_reading()) {
      seconds -=
          charge(Reason::memory_pressure, memory_.cgroup, activity, seconds * memory_.reread_share);
    }
    seconds -= charge(Reason::noisy_neighbour, source, activity, seconds * disk.neighbour_share);
    seconds -= divide_among_servers(activity, seconds);
    seconds -= charge_shares(shares, activity, seconds);

    const std::string mount = context_.mount_point(activity.filesystem);
    if (source.empty()) {
      charge(Reason::unknown, {}, activity, seconds);
    } else if (activity.state == State::metadata) {
      charge(Reason::slow_metadata, mount.empty() ? source : mount, activity, seconds);
    } else {
      charge(activity.disk != 0 ? Reason::slow_device : Reason::slow_filesystem, source, activity,
             seconds);
    }
  }

  const RankContext& context_;
  CpuEvidence cpu_;
  MemoryEvidence memory_;
  bool waits_for_hand_off_;
  TimePart part_ = TimePart::input;  // that is being charged
  Attribution result_;
};

}  // namespace

Attribution attribute(const RankContext& context) { return Attributor(context).run(); }

}  // namespace whystall
