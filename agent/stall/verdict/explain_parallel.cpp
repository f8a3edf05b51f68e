#include <fmt/format.h>

#include "base/maps.h"
#include "base/units.h"
#include "frame/arithmetic.h"
#include "stall/verdict/explain.h"
#include "stall/verdict/parallel.h"

namespace whystall {
namespace {

constexpr std::size_t kTargetsListed = 4;
// A filesystem whose calls take this many times as long as they used to is under load.
constexpr double kSlowerThanUsual = 2;

bool is_recovering(const LustreTarget& target) { return target.outage || target.was_evicted; }
bool is_unanswering(const LustreTarget& target) { return target.unanswered > 0; }

// The kind of wait on the mount that has cost most, of those that can lead to this blame.
Activity main_wait(const RankContext& context, const Blame& blame) {
  const LustreClient* client = lustre_client(context, blame.filesystem);
  const auto fits = [&](State state) {
    if (blame.reason == Reason::slow_metadata) return state == State::metadata;
    if (blame.reason == Reason::slow_filesystem) return state != State::metadata;
    if (!client || (blame.reason != Reason::slow_server && blame.reason != Reason::rpc_limit))
      return true;
    const LustreTarget* subject = find_in(client->targets, blame.subject);
    return calls_behind(*client, state).are_to_mdts == (subject && subject->holds_metadata);
  };
  for (const auto& [activity, seconds] : largest_first(context.rank.ledger.losses_in(blame.part))) {
    if (activity.is_on_file() && activity.filesystem == blame.filesystem && fits(activity.state))
      return activity;
  }
  return {State::read, blame.filesystem};
}

// The counters are those of the whole window, in which the fault may be a short spell. So these
// quote them, and do not judge them again.
class ParallelExplainer : public ExplainerBase {
 public:
  ParallelExplainer(const RankContext& context, const Blame& blame, Cause& cause)
      : ExplainerBase(context, blame, cause),
        source_(describe_source(context, 0, blame.filesystem)),
        wait_(main_wait(context, blame)),
        gpfs_(gpfs_client(context, blame.filesystem)) {
    if (const LustreClient* client = lustre_client(context, blame.filesystem)) lustre_ = *client;
    calls_ = calls_behind(lustre_, wait_.state);
    for (const auto& [name, target] : lustre_.targets) {
      if (name == blame.subject || target.server == blame.subject) named_.push_back(name);
    }
  }

  void rpc_limit() {
    say("this node's own limit on calls in flight holds up {}: {} to each {}", source_,
        busiest_target(lustre_, calls_.are_to_mdts).limit, calls_.are_to_mdts ? "MDT" : "OST");
    say("each wait takes {}, while {} answers a call in {}", mean_wait(),
        named_.empty() ? "a target" : subject(), format_seconds(calls_.total.calls.mean()));
    cause_.advice = {"raise max_rpcs_in_flight"};
  }

  void recovery() {
    name_those(is_recovering);
    const LustreTarget all = named_total();
    if (all.was_evicted) {
      say("{}, behind {}, has evicted this node, which lost its locks and its cached data",
          subject(), source_);
    } else {
      say("this node has lost its connection to {}, behind {}", subject(), source_);
    }
    if (all.outage) {
      say("the connection was in the state {} for at least {}, with {} waiting", *all.outage,
          format_seconds(to_seconds(longest_unanswered())),
          format_count(all.unanswered_calls, "call"));
    }
    cause_.advice = {all.was_evicted
                         ? "look in the kernel logs here and on the server for why: this node "
                           "was too slow to give up a lock, or out of reach"
                         : "ask whoever runs the filesystem whether that server is down or has "
                           "failed over; the job goes on when it has recovered"};
  }

  void unresponsive() {
    name_those(is_unanswering);
    say("{}, behind {}, is not answering: one request has waited at least {}", subject(), source_,
        format_seconds(context_.rank.ledger.longest_file_wait));
    say("the connection is up, with {} in flight",
        format_count(named_total().unanswered_calls, "call"));
    cause_.advice = {"check that server, and the kernel log here (dmesg)"};
  }

  void slow_server() {
    if (gpfs_) {
      say("the servers of {} are slow to answer: each wait takes {}", source_, mean_wait());
      say_network_part();
      cause_.advice = {
          "show these times to whoever runs the NSD servers; mmdiag --iohist names "
          "the slow disks"};
      return;
    }
    say_targets();
    say_network_unseen();
    cause_.advice = {
        fmt::format("have whoever runs {} check {}; lfs migrate can move the job's "
                    "files to other targets",
                    lustre_.name, subject())};
  }

  void network() {
    if (gpfs_) {
      say("the network holds up {}: each wait takes {}", source_, mean_wait());
      say_network_part();
      say("{}", blame_.reason == Reason::distance
                    ? "the quickest take nearly as long: that is the path's own time, or a queue "
                      "that stays full"
                    : "the quickest calls take far less, so the others wait in queues or for loss");
      cause_.advice = {
          "trace the way to those nodes with whystall path, or test it with "
          "mmnetverify"};
      return;
    }
    say("the network loses packets between this node and {}",
        named_.empty() ? "the servers of " + source_ : blame_.subject + ", a server of " + source_);
    const std::string address = say_lossiest_connections();
    say("each wait takes {}", mean_wait());
    cause_.advice = {"find the bad link with: whystall path --tcp -P 988 " + address};
  }

  // For a reason that any mount can have.
  void add_what_is_known() {
    const std::string type = value_in(context_.period.mounts, blame_.filesystem).type;
    if (gpfs_ && !gpfs_->nodes.empty()) {
      say_network_part();
    } else if (wait_.stuck && has_any(is_recovering)) {
      recovery();
    } else if (wait_.stuck && has_any(is_unanswering)) {
      unresponsive();
    } else if (!calls_.slow.empty() || (!named_.empty() && calls_.are_to_mdts)) {
      say_targets();
      say_network_unseen();
    } else if (!calls_.by_target.empty()) {
      say_all_alike();
    } else if (type == "gpfs" && !context_.period.measured_by(kGpfsCollector)) {
      say("GPFS times the network's part of its calls: set gpfs.mmpmon to have that read");
    } else if (type == "wekafs") {
      say("WEKA's client drives its network cards itself, so none of its packets are seen here");
    } else if (type == "beegfs") {
      say("BeeGFS does not time its servers; beegfs-net lists them, and which are reached by RDMA");
    }
  }

 private:
  std::string mean_wait() const {
    return format_seconds(mean_wait_like(context_.rank.ledger, wait_));
  }

  bool has_any(bool (*match)(const LustreTarget&)) const {
    return std::ranges::any_of(lustre_.targets, [&](const auto& one) { return match(one.second); });
  }

  // Where the subject is the mount, since the targets at fault have several servers.
  void name_those(bool (*match)(const LustreTarget&)) {
    if (!named_.empty())
      std::erase_if(named_, [&](const auto& name) { return !match(lustre_.targets.at(name)); });
    if (!named_.empty()) return;
    for (const auto& [name, target] : lustre_.targets) {
      if (match(target)) named_.push_back(name);
    }
  }

  // "scratch-OST0002 and scratch-OST0003 on 10.0.0.2@tcp"
  std::string subject() const {
    if (named_.empty()) return blame_.subject;
    std::set<std::string> servers;
    for (const std::string& name : named_) servers.insert(lustre_.targets.at(name).server);
    return format_list(named_, kTargetsListed) + " on " +
           format_list({servers.begin(), servers.end()}, kTargetsListed);
  }

  LustreTarget named_total() const {
    LustreTarget all;
    std::uint64_t calls = 0;
    for (const std::string& name : named_) {
      fields::add(all, lustre_.targets.at(name));
      calls += lustre_.targets.at(name).unanswered_calls;
    }
    all.unanswered_calls = calls;
    return all;
  }

  Nanos longest_unanswered() const {
    Nanos longest = 0;
    for (const auto& name : named_)
      longest = std::max(longest, lustre_.targets.at(name).unanswered);
    return longest;
  }

  void say_targets() {
    if (!calls_.slow.empty() && named_.size() != 1) {
      std::erase_if(named_, [&](const auto& name) { return !calls_.slow.contains(name); });
      if (named_.empty()) {
        for (const auto& [name, time] : largest_first(calls_.slow)) named_.emplace_back(name);
      }
    }
    TimedCalls named;
    for (const std::string& name : named_)
      fields::add(named, value_in(calls_.by_target, name).calls);
    TimedCalls others = calls_.total.calls;
    fields::subtract(others, named);
    say("{}, behind {}, {} {} for each call{}", subject(), source_,
        named_.size() > 1 ? "take" : "takes", format_seconds(named.mean()),
        others.count > 0 ? ", and the other targets " + format_seconds(others.mean()) : "");
    say_timeouts();
  }

  void say_all_alike() {
    TimedCalls before;
    for (const auto& [name, calls] : calls_.by_target)
      fields::add(before, lustre_.targets.find(name)->second.reads_since_mounting);
    const double mean = calls_.total.calls.mean();
    say("its calls to {} take {} each{}", calls_.are_to_mdts ? "MDTs" : "OSTs",
        format_seconds(mean), calls_.by_target.size() > 1 ? ", and none stands out" : "");
    if (wait_.state != State::write && before.count > 0 && mean >= kSlowerThanUsual * before.mean())
      say("since it was mounted they have taken {}", format_seconds(before.mean()));
    say_timeouts();
    say_network_unseen();
  }

  void say_timeouts() {
    std::uint64_t timeouts = 0;
    for (const auto& [name, target] : lustre_.targets) timeouts += target.timeouts;
    if (timeouts > 0) say("{} timed out", format_count(timeouts, "call"));
  }

  void say_network_unseen() {
    if (lustre_.network == LustreNetwork::slingshot)
      say("it runs over Slingshot, whose counters are not read, so that may be the network's time");
  }

  // Returns the server's address.
  std::string say_lossiest_connections() {
    std::map<std::string, std::uint64_t> harm;
    for (const auto& [address, segments] : lustre_.connections)
      harm[address] = segments.out_of_order + segments.sent_again;
    if (harm.empty()) return "SERVER";
    std::string address = blame_.subject.substr(0, blame_.subject.rfind('@'));
    if (!harm.contains(address)) address = largest_first(harm)[0].first;
    const TcpSegments& segments = lustre_.connections.at(address);
    say("of the segments from {}, {} came out of order, and of those to it {} were sent again",
        address, format_loss(share(segments.out_of_order, segments.received)),
        format_loss(share(segments.sent_again, segments.sent)));
    return address;
  }

  void say_network_part() {
    const GpfsNode all = gpfs_->total();
    std::map<std::string, Nanos> times;
    for (const auto& [name, node] : gpfs_->nodes) times[name] = node.on_network.time;
    std::vector<std::string> nodes;
    for (const auto& [name, time] : largest_first(times)) {
      nodes.push_back(
          fmt::format("{} to {}", format_seconds(gpfs_->nodes.at(name).on_network.mean()), name));
    }
    say("by GPFS's own count, a call spends {} on the network, over {}: {}",
        format_seconds(all.on_network.mean()), all.uses_verbs ? "RDMA" : "TCP",
        format_list(nodes, kTargetsListed));
    if (all.awaiting_channel > all.on_network.time) {
      say("it first waits {} for its turn on the connection",
          format_seconds(ratio(to_seconds(all.awaiting_channel), all.on_network.count)));
    }
  }

  std::string source_;
  Activity wait_;
  const GpfsClient* gpfs_;
  LustreClient lustre_;
  LustreCalls calls_;
  std::vector<std::string> named_;  // the targets that the subject stands for
};

}  // namespace

bool is_on_parallel_server(const RankContext& context, const Blame& blame) {
  if (blame.peer != 0 || blame.filesystem == 0) return false;
  const LustreClient* lustre = lustre_client(context, blame.filesystem);
  const auto is_silent = [](const auto& entry) { return is_unanswering(entry.second); };
  return info(blame.reason).explainer == Explainer::remote ||
         (blame.reason == Reason::unresponsive && lustre &&
          std::ranges::any_of(lustre->targets, is_silent));
}

void explain_parallel(const RankContext& context, const Blame& blame, Cause& cause) {
  ParallelExplainer explainer(context, blame, cause);
  if (blame.reason == Reason::unresponsive) return explainer.unresponsive();
  if (blame.reason == Reason::slow_server) return explainer.slow_server();
  if (info(blame.reason).hop == Hop::network) return explainer.network();
  call_method_for<Explainer::parallel>(blame.reason, explainer);
}

void explain_parallel_mount(const RankContext& context, const Blame& blame, Cause& cause) {
  if (blame.disk == 0) ParallelExplainer(context, blame, cause).add_what_is_known();
}

std::optional<std::string> doubt_of_parallel_mount(const RankContext& context, const Blame& blame) {
  if (blame.reason == Reason::rpc_limit)
    return "servers that are just full would look the same, and a higher limit then gains nothing";
  if (blame.peer != 0 || blame.filesystem == 0) return std::nullopt;
  if (blame.reason == Reason::loss)
    return "the time that the loss costs is not measured, so the servers may be slow as well";
  if (blame.reason == Reason::slow_server && gpfs_client(context, blame.filesystem))
    return "the servers' time is what the network leaves, so it includes this node's GPFS daemon";
  return std::nullopt;
}

}  // namespace whystall
