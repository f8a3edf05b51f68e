#include "stall/verdict/parallel.h"

#include "base/maps.h"
#include "frame/arithmetic.h"

namespace whystall {
namespace {

// Healthy targets differ too, with their caches and with what else they serve.
constexpr double kFarSlower = 3;
constexpr std::uint64_t kFewestCalls = 3;
// Among hundreds of targets some are slow by chance, so the slow ones must hold most of the time.
constexpr double kMostOfTheTime = 0.5;
// One target, or else one server, is named if it has this much of the slow ones' time.
constexpr double kNearlyAll = 0.8;
// Several threads can wait for one call, so a call explains this many times its length.
constexpr double kWaitersOnACall = 2;

// A saturated server fills the client's places too. One that has room answers within this, and
// then at this rate for each call.
constexpr double kPromptMetadataSeconds = 0.002;
constexpr double kPromptDataSeconds = 0.010;
constexpr double kPromptBytesPerSecond = 200e6;

// One lost segment puts the rest of its window out of order, so far more of those are harmless.
constexpr double kManyOutOfOrder = 0.1;
constexpr double kManySentAgain = 0.02;
constexpr std::uint64_t kFewestSegments = 200;

// With more calls than this for each wait, most are for readahead, writeback or another node.
constexpr double kMostCallsInAWait = 4;
// Calls of several sizes differ by this much on an idle network.
constexpr double kShortestQueueSeconds = 0.001;

bool is_same_kind(const Activity& one, const Activity& other) {
  return one.filesystem == other.filesystem &&
         (one.state == other.state || (one.is_reading() && other.is_reading()));
}

// Of all the node's threads, for each second.
struct WaitRates {
  double seconds = 0;
  double count = 0;
};

template <typename Match>
WaitRates rates_of_waits(const Period& period, Match match) {
  WaitRates rates;
  for (const auto& [key, waits] : period.node.file_waits) {
    if (!match(key)) continue;
    rates.seconds += ratio(to_seconds(waits.sum), period.seconds);
    rates.count += ratio(waits.count(), period.seconds);
  }
  return rates;
}

double threads_waiting_like(const Period& period, const Activity& activity) {
  const auto is_alike = [&](const FileWaitKey& key) {
    return key.filesystem == activity.filesystem &&
           (key.kind == WaitKind::metadata) == (activity.state == State::metadata);
  };
  return rates_of_waits(period, is_alike).seconds;
}

// Larger calls take longer, so it must be slower for each byte as well.
bool is_far_slower(const LustreTransfers& one, const LustreTransfers& usual) {
  return (one.calls.count >= kFewestCalls || one.calls.time >= kSecond) &&
         one.calls.mean() >= kFarSlower * usual.calls.mean() &&
         ratio(one.calls.time, one.bytes) >= kFarSlower * ratio(usual.calls.time, usual.bytes);
}

template <typename Choose>
LustreCalls calls_to(const LustreClient& client, Choose choose) {
  LustreCalls calls;
  std::multimap<double, std::string_view> by_mean;
  std::uint64_t count = 0;
  for (const auto& [name, target] : client.targets) {
    const LustreTransfers chosen = choose(target);
    if (chosen.calls.count == 0) continue;
    calls.by_target[name] = chosen;
    fields::add(calls.total, chosen);
    by_mean.emplace(chosen.calls.mean(), name);
    count += target.stands_for;
  }
  // The lower of two in the middle, so that one slow server of two stands out.
  std::uint64_t passed = 0;
  std::uint64_t compared = 0;
  for (const auto& [mean, name] : by_mean) {
    calls.usual = calls.by_target.at(name);
    compared += calls.usual.calls.count;
    passed += client.targets.find(name)->second.stands_for;
    if (2 * passed >= count) break;
  }
  for (const auto& [name, one] : calls.by_target) {
    if (name != LustreClient::kTheRest && is_far_slower(one, calls.usual))
      calls.slow[name] = one.calls.time;
  }
  if (compared < kFewestCalls ||
      share(total_of(calls.slow), calls.total.calls.time) < kMostOfTheTime)
    calls.slow.clear();
  return calls;
}

class LustreWait {
 public:
  LustreWait(const RankContext& context, const Activity& activity, const LustreClient& client)
      : client_(client),
        is_stuck_(activity.stuck),
        calls_(calls_behind(client, activity.state)),
        mount_(context.mount_point(activity.filesystem)),
        has_port_trouble_(weigh_fabric(context, activity.filesystem).trouble.has_value()),
        waiting_(threads_waiting_like(context.period, activity)),
        in_flight_(ratio(calls_.total.calls.time, client.covered)),
        covered_(waiting_ > 0 ? share(kWaitersOnACall * in_flight_, waiting_) : 1) {}

  std::vector<ServerShare> shares() const {
    if (is_stuck_) {
      if (auto outage = target_out_of_service()) return {std::move(*outage)};
      const auto is_long = [](const auto& entry) { return entry.second.calls.mean() >= 1; };
      if (std::ranges::none_of(calls_.by_target, is_long)) return {};
    }
    if (calls_.by_target.empty() || covered_ < kMostOfTheTime) return {};
    // The other targets prove that this node's port is sound.
    if (has_port_trouble_ && calls_.slow.empty()) return {};
    if (auto lossy = loss()) return {std::move(*lossy)};
    if (!calls_.are_to_mdts && is_data_held_by_limit()) return {{Reason::rpc_limit, mount_, 1}};
    if (!calls_.slow.empty()) {
      return {{calls_.are_to_mdts ? Reason::slow_metadata : Reason::slow_server,
               main_target_or_server(calls_.slow),
               covered_ * share(total_of(calls_.slow), calls_.total.calls.time)}};
    }
    if (calls_.are_to_mdts) return {on_metadata_servers()};
    return {};
  }

 private:
  const LustreTarget& target(std::string_view name) const {
    return client_.targets.find(name)->second;
  }

  std::map<std::string_view, Nanos> times() const {
    std::map<std::string_view, Nanos> by_target;
    for (const auto& [name, one] : calls_.by_target) by_target[name] = one.calls.time;
    return by_target;
  }

  std::string main_target_or_server(const std::map<std::string_view, Nanos>& by_target) const {
    std::map<std::string_view, Nanos> by_server;
    for (const auto& [name, time] : by_target) by_server[target(name).server] += time;
    for (const auto& table : {by_target, by_server}) {
      const auto [name, time] = largest_first(table)[0];
      if (!name.empty() && share(time, total_of(table)) >= kNearlyAll) return std::string(name);
    }
    return mount_;
  }

  std::optional<ServerShare> target_out_of_service() const {
    std::map<std::string_view, Nanos> held;
    bool is_recovering = false;
    bool others_answer = false;
    for (const auto& [name, one] : client_.targets) {
      if (one.unanswered == 0 && !one.was_evicted) {
        others_answer |= one.time() > 0;
        continue;
      }
      held[name] = std::max<Nanos>(one.unanswered, 1);
      is_recovering |= one.outage || one.was_evicted;
    }
    if (held.empty() || (has_port_trouble_ && !others_answer)) return std::nullopt;
    return ServerShare{is_recovering ? Reason::recovery : Reason::unresponsive,
                       main_target_or_server(held), 1};
  }

  // If some targets are slow, only loss on the way to those matters.
  std::optional<ServerShare> loss() const {
    const auto suspects = calls_.slow.empty() ? times() : calls_.slow;
    std::map<std::string_view, Nanos> by_server;
    Nanos judged = 0;
    for (const auto& [name, time] : suspects) {
      const std::string& server = target(name).server;
      if (!server.empty()) judged += time;
      if (lossy_connections(client_, server)) by_server[server] += time;
    }
    const double lossy = share(total_of(by_server), judged);
    if (lossy < kMostOfTheTime) return std::nullopt;
    return ServerShare{Reason::loss,
                       by_server.size() == 1 ? std::string(by_server.begin()->first) : mount_,
                       covered_ * lossy * share(total_of(suspects), calls_.total.calls.time)};
  }

  // An MDT keeps no count of the calls at its limit. It is reached if the places are nearly always
  // taken, while more threads wait than there are places.
  ServerShare on_metadata_servers() const {
    const auto [busiest, time] = largest_first(times())[0];
    const auto places = static_cast<double>(target(busiest).limit);
    const bool is_held = places > 0 && ratio(time, client_.covered) >= kNearlyAll * places &&
                         kNearlyAll * waiting_ >= in_flight_ &&
                         calls_.total.calls.mean() <= kPromptMetadataSeconds;
    if (is_held) return {Reason::rpc_limit, std::string(busiest), 1};
    return {Reason::slow_metadata, main_target_or_server(times()), covered_};
  }

  bool is_data_held_by_limit() const {
    Nanos held = 0;
    for (const auto& [name, one] : calls_.by_target) {
      const LustreTarget& its = target(name);
      const double prompt =
          kPromptDataSeconds + ratio(one.bytes, one.calls.count) / kPromptBytesPerSecond;
      const bool is_full = ratio(its.sent_at_limit, its.reads.calls.count +
                                                        its.writes.calls.count) >= kMostOfTheTime ||
                           ratio(its.time(), client_.covered) >=
                               kNearlyAll * static_cast<double>(its.limit * its.stands_for);
      // Pages that wait to be written may only be cached, so they prove nothing.
      const bool has_queue = its.queued_pages > 0 || its.writes.calls.time > its.reads.calls.time;
      if (its.limit > 0 && is_full && has_queue && one.calls.mean() <= prompt)
        held += one.calls.time;
    }
    return share(held, calls_.total.calls.time) >= kMostOfTheTime;
  }

  const LustreClient& client_;
  bool is_stuck_;
  LustreCalls calls_;
  std::string mount_;
  bool has_port_trouble_;
  double waiting_;    // threads, on average
  double in_flight_;  // calls, likewise
  double covered_;    // the share of the waits that calls can explain
};

// One wait can be for several calls in a row, and with readahead many calls overlap one wait. So
// the network's share lies between its share of a mean wait and its share of all the waiting. Each
// side gets only what it has either way.
std::vector<ServerShare> shares_on_gpfs(const RankContext& context, const Activity& activity,
                                        const GpfsClient& client) {
  const GpfsNode all = client.total();
  const WaitRates waits = rates_of_waits(context.period, [&](const FileWaitKey& key) {
    return gpfs_client(context, key.filesystem) != nullptr;
  });
  const double calls = ratio(all.on_network.count, to_seconds(client.covered));
  if (activity.stuck || calls <= 0 || waits.seconds <= 0 ||
      calls > kMostCallsInAWait * waits.count || weigh_fabric(context, activity.filesystem).trouble)
    return {};
  const Nanos on_network = all.on_network.time + all.awaiting_channel;
  const double of_a_wait =
      share(ratio(to_seconds(on_network), all.on_network.count), waits.seconds / waits.count);
  const double of_all = share(ratio(on_network, client.covered), waits.seconds);
  const double network = std::min(of_a_wait, of_all);
  // A wait with no call behind it is the client's own.
  const double server =
      (1 - std::max(of_a_wait, of_all)) * share(kWaitersOnACall * calls, waits.count);

  std::map<std::string, Nanos> by_node;
  for (const auto& [name, node] : client.nodes)
    by_node[name] = node.on_network.time + node.awaiting_channel;
  const auto [farthest, time] = largest_first(by_node)[0];
  const std::string mount = context.mount_point(activity.filesystem);
  const std::string path = share(time, on_network) >= kNearlyAll ? farthest : mount;
  const bool is_metadata = activity.state == State::metadata;
  const bool is_steady =
      share(all.at_best, on_network) >= kNearlyAll ||
      ratio(to_seconds(on_network - all.at_best), all.on_network.count) < kShortestQueueSeconds;
  // Fewer calls cure a server's time and a distance alike.
  const ServerShare travelling =
      !is_steady    ? ServerShare{Reason::queueing, path, network}
      : is_metadata ? ServerShare{Reason::slow_metadata, mount, network, Hop::network}
                    : ServerShare{Reason::distance, path, network};
  return {travelling, {is_metadata ? Reason::slow_metadata : Reason::slow_server, mount, server}};
}

}  // namespace

const LustreClient* lustre_client(const RankContext& context, DeviceId filesystem) {
  const auto& clients = context.nearby.remote.lustre;
  return clients ? find_in(*clients, filesystem) : nullptr;
}

const GpfsClient* gpfs_client(const RankContext& context, DeviceId filesystem) {
  const auto& clients = context.nearby.remote.gpfs;
  return clients ? find_in(*clients, filesystem) : nullptr;
}

LustreCalls calls_behind(const LustreClient& client, State state) {
  const auto others_to = [&](bool mdts) {
    LustreCalls calls = calls_to(client, [&](const LustreTarget& target) {
      return LustreTransfers{target.holds_metadata == mdts ? target.other : TimedCalls{}};
    });
    calls.are_to_mdts = mdts;
    return calls;
  };
  // A stat also asks the OSTs for the size, and a read first asks them for a lock.
  LustreCalls own = state == State::metadata
                        ? others_to(true)
                        : calls_to(client, [&](const LustreTarget& target) {
                            return state == State::write ? target.writes : target.reads;
                          });
  LustreCalls locks = others_to(false);
  return locks.total.calls.time > own.total.calls.time && !locks.slow.empty() ? locks : own;
}

LustreTarget busiest_target(const LustreClient& client, bool of_mdts) {
  LustreTarget busiest;
  for (const auto& [name, target] : client.targets) {
    if (target.holds_metadata == of_mdts && target.time() >= busiest.time()) busiest = target;
  }
  return busiest;
}

bool has_quick_sibling(const LustreClient& client, const std::string& target) {
  const LustreTarget* slow = find_in(client.targets, target);
  return slow && std::ranges::any_of(client.targets, [&](const auto& entry) {
           const LustreTarget& other = entry.second;
           return other.server == slow->server && other.reads.calls.count >= kFewestCalls &&
                  is_far_slower(slow->reads, other.reads);
         });
}

const TcpSegments* lossy_connections(const LustreClient& client, const std::string& server) {
  const TcpSegments* segments = find_in(client.connections, server.substr(0, server.rfind('@')));
  const auto are_many = [](std::uint64_t part, std::uint64_t whole, double many) {
    return whole >= kFewestSegments && ratio(part, whole) >= many;
  };
  return segments && (are_many(segments->out_of_order, segments->received, kManyOutOfOrder) ||
                      are_many(segments->sent_again, segments->sent, kManySentAgain))
             ? segments
             : nullptr;
}

double mean_wait_like(const Ledger& ledger, const Activity& like) {
  const auto matches = [&](const Activity& one) { return is_same_kind(one, like); };
  return ratio(total_where(ledger.work, matches), total_where(ledger.file_wait_counts, matches));
}

std::vector<ServerShare> shares_on_parallel_mount(const RankContext& context,
                                                  const Activity& activity) {
  if (!activity.is_on_file() || activity.disk != 0) return {};
  if (const LustreClient* client = lustre_client(context, activity.filesystem))
    return LustreWait(context, activity, *client).shares();
  if (const GpfsClient* client = gpfs_client(context, activity.filesystem))
    return shares_on_gpfs(context, activity, *client);
  return {};
}

}  // namespace whystall
