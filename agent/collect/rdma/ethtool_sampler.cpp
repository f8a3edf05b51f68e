#include "collect/rdma/ethtool_sampler.h"

#include <sys/socket.h>

#include "base/maps.h"
#include "host/ethtool.h"

namespace whystall {
namespace {

constexpr Nanos kEthtoolPass = kSecond;
// In passes: how often each port that can be paused is read, and how often one of the others is.
constexpr std::uint64_t kPassesWhenBusy = 2;
constexpr std::uint64_t kPassesForEachTurn = 3;

}  // namespace

class EthtoolSampler::Loop {
 public:
  Loop(Shared<Exchange> exchange, Interfaces first, NetworkNamespaces namespaces,
       std::vector<std::string> also, CommandBudget budget)
      : exchange_(std::move(exchange)),
        namespaces_(std::move(namespaces)),
        also_(std::move(also)),
        budget_(std::move(budget)) {
    exchange_.with([&](Exchange& shared) { shared.interfaces = std::move(first); });
  }

  Nanos pass() {
    const Nanos start = monotonic_now();
    const Interfaces interfaces = forget_departed();
    ++passes_;
    const RdmaPortKey* longest_unread = nullptr;
    for (const auto& [key, interface] : interfaces) {
      const auto [entry, is_new] = known_.try_emplace(key, Known{{interface.name, also_}});
      const std::uint64_t last = entry->second.read_in_pass;
      if (is_new || (interface.can_be_paused && passes_ - last >= kPassesWhenBusy)) {
        read(key, CommandBudget::Share::busy);
      } else if (!interface.can_be_paused &&
                 (!longest_unread || last < known_.at(*longest_unread).read_in_pass)) {
        longest_unread = &key;
      }
    }
    if (longest_unread && passes_ % kPassesForEachTurn == 0)
      read(*longest_unread, CommandBudget::Share::idle);
    const Nanos rest = std::max(kEthtoolPass - (monotonic_now() - start),
                                rest_after(std::exchange(spent_reading_, 0), 0));
    exchange_.with([&](Exchange& shared) { shared.next_due = monotonic_now() + rest; });
    return rest;
  }

 private:
  struct Known {
    EthtoolCounters counters;
    std::uint64_t read_in_pass = 0;
  };

  Interfaces forget_departed() {
    return exchange_.with([&](Exchange& shared) {
      std::erase_if(known_, [&](const auto& entry) {
        const Interface* interface = find_in(shared.interfaces, entry.first);
        return !interface || interface->name != entry.second.counters.interface();
      });
      std::erase_if(shared.totals,
                    [&](const auto& entry) { return !known_.contains(entry.first); });
      return shared.interfaces;
    });
  }

  // A sidecar has a network namespace of its own, and the cards are in the host's.
  const Descriptor& socket_for(const EthtoolCounters& counters) {
    if (!own_socket_) {
      own_socket_ = Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
      if (namespaces_.open(kHostNetns).and_then(enter_namespace))
        host_socket_ = Descriptor(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    }
    return host_socket_ && counters.exists(host_socket_) ? host_socket_ : own_socket_;
  }

  void await_turn(CommandBudget::Share share) {
    Nanos turn = budget_.book(share, kCommandsForEthtool, monotonic_now());
    for (Nanos now = 0; turn > now; turn = budget_.admit(share, kCommandsForEthtool, now)) {
      exchange_.with([&](Exchange& shared) { shared.next_due = turn; });
      std::this_thread::sleep_for(std::chrono::nanoseconds(turn - monotonic_now()));
      now = monotonic_now();
    }
  }

  void read(const RdmaPortKey& key, CommandBudget::Share share) {
    await_turn(share);
    Known& known = known_.at(key);
    known.read_in_pass = passes_;
    const Nanos start = monotonic_now();
    Counts counts = known.counters.read(socket_for(known.counters));
    const Nanos end = monotonic_now();
    spent_reading_ += end - start;
    exchange_.with([&](Exchange& shared) { shared.totals[key] = {std::move(counts), end}; });
  }

  Shared<Exchange> exchange_;
  NetworkNamespaces namespaces_;
  std::vector<std::string> also_;
  CommandBudget budget_;
  Descriptor own_socket_;
  Descriptor host_socket_;
  std::map<RdmaPortKey, Known> known_;
  std::uint64_t passes_ = 0;
  Nanos spent_reading_ = 0;  // in this pass
};

EthtoolSampler::EthtoolSampler(Interfaces interfaces, NetworkNamespaces namespaces,
                               std::vector<std::string> also, CommandBudget budget)
    : thread_([loop = std::make_shared<Loop>(exchange_, std::move(interfaces),
                                             std::move(namespaces), std::move(also),
                                             std::move(budget))] { return loop->pass(); }) {}

void EthtoolSampler::follow(Interfaces interfaces) {
  exchange_.with([&](Exchange& shared) { shared.interfaces = std::move(interfaces); });
}

void EthtoolSampler::add_totals(Nanos now, RdmaPorts& ports) const {
  exchange_.with([&](Exchange& shared) {
    if (now > shared.next_due + kOverdue) return;
    for (auto& [key, totals] : shared.totals) {
      RdmaPort* port = find_in(ports, key);
      if (!port || totals.counts.named.empty()) continue;
      if (totals.joined.named.empty() || !totals.of_port.named.shares_with(port->events.named)) {
        totals.joined = totals.of_port = port->events;
        totals.joined.named.edit().insert(totals.counts.named.begin(), totals.counts.named.end());
      }
      port->events = totals.joined;
      port->ethtool_clock = totals.clock;
    }
  });
}

}  // namespace whystall
