#include <cmath>

#include <fmt/format.h>

#include "base/maps.h"
#include "base/text.h"
#include "base/units.h"
#include "stall/fixes/limits.h"
#include "stall/fixes/remedies.h"
#include "stall/fixes/shared_memory.h"
#include "stall/verdict/explain.h"
#include "stall/verdict/parallel.h"

namespace whystall {
namespace {

// A job that only just fits its limit meets it at each burst.
constexpr double kHeadroom = 1.3;
// The kernel tells only whether twice the memory would do.
constexpr double kMemoryRaise = 2;
constexpr double kLeastMemoryRaise = 1.1;
// A checkpoint has no rate that it must keep up with, so its limit gets a raise that is clearly
// felt.
constexpr double kCheckpointLimitRaise = 4;
constexpr std::uint64_t kRpcLimitRaise = 4;
constexpr std::uint64_t kHighestRpcLimit = 255;  // Lustre takes no more than 256 for an OST
// More would put too much work at risk.
constexpr std::size_t kRarestCheckpoints = 4;

// Up to two significant digits, since an estimate should not look exact.
std::uint64_t round_up_estimate(double value) {
  constexpr double kSlack = 1e-6;
  constexpr double kLargest = 1e18;  // fits the result
  value = std::clamp(value, 1.0, kLargest);
  const double step = std::pow(10, std::max(std::floor(std::log10(value)) - 1, 0.0));
  return static_cast<std::uint64_t>(std::ceil(value / step - kSlack) * step);
}

class CauseRemedies {
 public:
  CauseRemedies(const RankContext& context, const Forecast& forecast, const Cause& cause,
                std::vector<Remedy>& remedies)
      : context_(context),
        forecast_(forecast),
        cause_(cause),
        remedies_(remedies),
        blame_(main_blame(context.rank, cause.reason)),
        cured_(forecast.without(forecast.present(), cause.reason)) {}

  void add() {
    const Placement& placement = context_.rank.placement;
    switch (cause_.reason) {
      case Reason::cpu_quota:
        return raise_quota();
      case Reason::io_limit:
        return raise_io_limit();
      case Reason::rpc_limit:
        return raise_rpc_limit();
      case Reason::memory_pressure:
        return raise_memory_limit();
      case Reason::cpu_bound:
        stop_rereading();
        return advise({});
      case Reason::slow_write:
        return save_less();
      case Reason::cpu_contention:
        return cure({"other_processes"});
      case Reason::noisy_neighbour:
        return cure({"other_disk_users"});
      case Reason::cpu_affinity:
        return cure({"cpu_affinity", static_cast<double>(placement.cpus.size()),
                     static_cast<double>(placement.cpus.size() + placement.unused_cpus.size())});
      case Reason::oversubscription:
        return advise(
            {"OMP_NUM_THREADS", static_cast<double>(context_.rank.ledger.pool_threads + 1), 1.0});
      case Reason::slow_device:
      case Reason::slow_filesystem:
      case Reason::slow_server:
      case Reason::slow_metadata:
      case Reason::distance:
        return read_locally();
      case Reason::loss:  // on Lustre, the time that it costs is not measured
        return blame_.peer != 0 ? cure({}) : advise({});
      case Reason::queueing:
      case Reason::host_network:
      case Reason::lock:
      case Reason::name_lookup:
      case Reason::backoff:
      case Reason::blocking_call:
      case Reason::gil:
      case Reason::garbage_collection:
        return cure({});
      case Reason::in_loader:
        advise({});
        return add_full_shared_memory(context_, remedies_);
      default:
        return advise({});
    }
  }

 private:
  // The cause's own advice, with no gain that can be predicted.
  void advise(Fix fix) {
    if (fix.setting.empty())
      fix.setting = is_hang(cause_.reason) ? cause_name::hang : info(cause_.reason).name;
    if (fix.text.empty()) fix.text = fmt::format("{}", fmt::join(cause_.advice, "; "));
    remedies_.push_back({std::move(fix), cause_.reason});
  }

  // The model cannot always reproduce a stall that is a wait for a CPU or for a limit, but what it
  // says of the job without that does not depend on it.
  double speedup_of(const Pipeline& changed) const {
    const bool can_replay = forecast_.fits() || (info(cause_.reason).group == ReasonGroup::cpu &&
                                                 forecast_.loader().workers);
    return can_replay && blame_.part == TimePart::input ? forecast_.speedup(changed)
           : can_replay
               ? std::min(forecast_.speedup(changed), forecast_.speedup_by_saving(cause_.seconds))
               : forecast_.speedup_by_saving(cause_.seconds);
  }

  // A change that leaves nothing of the cause.
  void cure(Fix fix) {
    const double speedup = speedup_of(cured_);
    if (speedup >= kLeastSpeedup) fix.speedup = speedup;
    advise(std::move(fix));
    const Placement& placement = context_.rank.placement;
    if (forecast_.fits() && speedup >= kLeastSpeedup)
      remedies_.back().after = next_limit(
          cured_, placement.cpus.size() +
                      (cause_.reason == Reason::cpu_affinity ? placement.unused_cpus.size() : 0));
  }

  void read_locally() {
    cure({"data_location",
          {},
          std::string("local"),
          {},
          blame_.disk != 0 ? "move the data to a faster disk" : "copy the data to a local disk"});
    // More workers may not help a disk that is never idle, so there the sure fix is kept.
    remedies_.back().takes_effort = weigh_disk(context_, blame_.disk, false).busy < kSaturated;
    advise({});
  }

  void raise_quota() {
    const std::string cgroup = quota_to_raise(context_, blame_.subject);
    const CpuQuota quota = value_in(context_.period.node.cpu_quotas, cgroup);
    cured_.quota = std::numeric_limits<double>::infinity();
    // It must still be enough when other processes leave the CPUs.
    const double needed =
        std::max(speedup_of(forecast_.without(cured_, Reason::cpu_contention)), 1.0) * kHeadroom;
    const std::uint64_t wanted = round_up_estimate(static_cast<double>(quota.quota_us) * needed);
    cure(quota_fix(context_, cgroup, ratio(wanted, quota.period_us)));
  }

  Fix io_limit_fix(const IoLimit& limit, double factor) const {
    const std::uint64_t wanted = round_up_estimate(static_cast<double>(limit.per_second) * factor);
    const std::string key =
        limit.v2 ? fmt::format("{}{}=", limit.writes ? "w" : "r", limit.in_bytes ? "bps" : "iops")
                 : "";
    return {"io_limit",
            static_cast<double>(limit.per_second),
            static_cast<double>(wanted),
            {},
            "raise the limit to " + describe_limit(limit, wanted),
            fmt::format("echo '{} {}{}' > {}", device_numbers(limit.disk), key, wanted,
                        shell_word(limit.file))};
  }

  void raise_io_limit() {
    const bool writes =
        2 * total_in_state(context_.rank.ledger.stall, State::write) > context_.rank.stalled();
    const DiskEvidence disk = weigh_disk(context_, blame_.disk, writes);
    if (!disk.limit) return advise({});
    cure(io_limit_fix(*disk.limit, std::max(speedup_of(cured_), 1.0) * kHeadroom));
  }

  // No gain is predicted, since it depends on the room that the servers have.
  void raise_rpc_limit() {
    const LustreClient* client = lustre_client(context_, blame_.filesystem);
    if (!client) return advise({});
    const bool is_mdt = client->targets.contains(blame_.subject);
    const LustreTarget target = busiest_target(*client, is_mdt);
    const std::uint64_t limit = target.limit;
    const std::uint64_t wanted = std::min(
        {kRpcLimitRaise * limit, kHighestRpcLimit, target.servers_limit.value_or(UINT64_MAX)});
    if (wanted <= limit) {
      return advise({.text = is_mdt ? "have max_mod_rpcs_per_client raised on the server, which "
                                      "allows no higher limit, or open fewer files"
                                    : "read in fewer, larger pieces"});
    }
    const auto setting = [&](std::string_view name, std::uint64_t value) {
      return shell_word(
          fmt::format("{}.{}-*.{}={}", is_mdt ? "mdc" : "osc", client->name, name, value));
    };
    // The limit on calls that modify must stay below the other.
    advise({is_mdt ? "max_mod_rpcs_in_flight" : "max_rpcs_in_flight",
            static_cast<double>(limit),
            static_cast<double>(wanted),
            {},
            fmt::format("raise the limit on calls in flight from {} to {}", limit, wanted),
            "lctl set_param " + setting("max_rpcs_in_flight", wanted + (is_mdt ? 1 : 0)) +
                (is_mdt ? " " + setting("max_mod_rpcs_in_flight", wanted) : "")});
  }

  // Empty if the node has hardly more.
  std::optional<Fix> more_memory(const std::string& blamed) const {
    const std::string cgroup = memory_limit_to_raise(context_, blamed);
    const auto limit = static_cast<double>(context_.period.node.memory_groups.at(cgroup).limit);
    const double room = room_for_memory(context_, cgroup);
    if (room < kLeastMemoryRaise * limit) return std::nullopt;
    const auto wanted =
        static_cast<double>(round_up_estimate(kMemoryRaise * limit / kBytesInMebibyte));
    return memory_fix(context_, cgroup,
                      static_cast<std::uint64_t>(std::min(wanted, room / kBytesInMebibyte)));
  }

  // No gain can be predicted, since the CPU time of reading again is not known.
  void stop_rereading() {
    const MemoryEvidence memory = weigh_memory(context_);
    constexpr double kMuchOfItsCpu = 0.3;
    if (!rereading_for_cpu(context_, cause_.reason, kMuchOfItsCpu)) return;
    if (auto fix = more_memory(memory.cgroup)) {
      fix->text += ", so that no CPU time goes to reading the data again";
      advise(std::move(*fix));
      remedies_.back().comes_first = true;
      if (!nearly_fits(*memory.group))
        remedies_.back().after = "that holds only if the data then fits";
    }
  }

  void raise_memory_limit() {
    const MemoryGroup group = value_in(context_.period.node.memory_groups, blame_.subject);
    if (group.limit_hits == 0) return advise({});
    std::optional<Fix> fix = more_memory(blame_.subject);
    if (!fix) {
      return advise({.text = "it has nearly all of the node's memory, so spread the data over more "
                             "nodes, or read it from faster storage"});
    }
    const bool is_doubled = std::get<double>(fix->to) >= kMemoryRaise * std::get<double>(fix->from);
    fix->text += nearly_fits(group) || !is_doubled ? "" : " or more";
    fix->text += ", so that the data stays cached";
    for (const Reason reason : {Reason::slow_device, Reason::slow_filesystem})
      cured_ = forecast_.without(cured_, reason);
    cure(std::move(*fix));
    if (!nearly_fits(group) || !is_doubled)
      remedies_.back().after =
          "that holds only if the data then fits, or else it needs faster storage";
  }

  void offer_saving(Fix fix, double seconds, bool takes_effort) {
    fix.speedup = forecast_.speedup_by_saving(seconds);
    if (*fix.speedup >= kLeastSpeedup)
      remedies_.push_back({std::move(fix), cause_.reason, {}, takes_effort});
  }

  // In the background the copying stays, and one save must end before the next begins.
  void save_less() {
    const Ledger& ledger = context_.rank.ledger;
    const std::size_t times = smallest_that_serves(2, kRarestCheckpoints, [&](std::size_t count) {
      return forecast_.speedup_by_saving(cause_.seconds * (1 - ratio(1, count)));
    });
    offer_saving({"checkpoint_interval",
                  1.0,
                  static_cast<double>(times),
                  {},
                  fmt::format("save {} times less often", times)},
                 cause_.seconds * (1 - ratio(1, times)), false);
    if (2 * ledger.saving_itself > context_.rank.checkpointing()) {
      const double writing =
          cause_.seconds *
          (1 - share(total_in_state(ledger.checkpoint, State::cpu), context_.rank.checkpointing()));
      offer_saving({"async_checkpoint",
                    false,
                    true,
                    {},
                    "save in the background, as with torch.distributed.checkpoint.async_save"},
                   std::min(writing, ledger.observed - cause_.seconds), true);
    }
    if (const DiskEvidence disk = weigh_disk(context_, blame_.disk, true); disk.held_share > 0) {
      offer_saving(io_limit_fix(*disk.limit, kCheckpointLimitRaise),
                   cause_.seconds * std::min(disk.held_share, 1 - 1 / kCheckpointLimitRaise),
                   false);
    }
    advise({});
  }

  const RankContext& context_;
  const Forecast& forecast_;
  const Cause& cause_;
  std::vector<Remedy>& remedies_;
  Blame blame_;
  Pipeline cured_;
};

}  // namespace

void add_cause_remedies(const RankContext& context, const Forecast& forecast, const Cause& cause,
                        std::vector<Remedy>& remedies) {
  CauseRemedies(context, forecast, cause, remedies).add();
}

}  // namespace whystall
