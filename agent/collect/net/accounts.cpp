#include "collect/net/accounts.h"

#include <limits>
#include <set>
#include <utility>

#include "base/maps.h"
#include "collect/bpf/maps.h"
#include "frame/identity.h"

namespace whystall {
namespace {

struct TableBudget {
  double in_all = 0;
  double for_one = 0;  // more entries for one job would only cost time and history
};

// In the order of ws_table.
constexpr std::array<TableBudget, WS_TABLE_COUNT> kTableBudgets{
    {{12'288, 12'288}, {6'144, 4'096}, {144, 48}, {48, 16}}};
// The servers of mounts are the node's, so they have places that no job can take.
constexpr std::int32_t kMountServers = 64;

static_assert(kTableBudgets[WS_TABLE_CONNECTIONS].in_all < double{WS_MAX_CONNECTIONS} &&
              kTableBudgets[WS_TABLE_FLOWS].in_all < double{WS_MAX_FLOWS} &&
              kTableBudgets[WS_TABLE_PEERS].in_all + kTableBudgets[WS_TABLE_STANDOUTS].in_all +
                      kMountServers <
                  double{WS_MAX_PEERS});

// A job asks for twice what it uses and this many more, so that it can grow within a tick.
constexpr double kSparePlaces = 4;
// However full a table is, the jobs of one user that use none of it may start on this share of it.
constexpr double kShareForNewcomers = 1.0 / 16;

constexpr UserId kUnknownUser = std::numeric_limits<UserId>::max();

// With room to spare.
constexpr Nanos kLongestIdleFlow = 15 * kSecond;

}  // namespace

NetAccounts::NetAccounts(std::span<ws_account> accounts, const bpf_map* clients)
    : kernel_(accounts), clients_(clients) {
  in_kernel(0).allowed[WS_TABLE_PEERS] = kMountServers;
}

// 0 if every account is taken.
NetClient NetAccounts::open(const Claimant& claimant) {
  if (accounts_.size() + 1 >= kernel_.size()) return 0;
  const auto is_taken = [&](NetClient client) {
    return &in_kernel(client) == &in_kernel(0) ||
           std::ranges::any_of(accounts_, [&](const auto& entry) {
             return &in_kernel(entry.first) == &in_kernel(client);
           });
  };
  while (is_taken(++last_client_)) {
  }
  in_kernel(last_client_) = {};
  accounts_[last_client_] = {claimant};
  return last_client_;
}

bool NetAccounts::update(const Frame& frame, const std::map<Pid, Claimant>& claimants,
                         const std::map<DeviceId, Pid>& daemons) {
  std::map<Pid, Member> members;
  std::vector<Pid> by_age;
  for (const ThreadSample* thread : threads_by_age(frame)) {
    if (members.contains(thread->pid)) continue;
    // An outsider serves others too, so its connections are no job's, whatever job it names.
    const Claimant* job = thread->is_outsider() ? nullptr : find_in(claimants, thread->pid);
    members[thread->pid] = {job ? *job : Claimant{thread->user, process_tree_id(thread->pid)}};
    by_age.push_back(thread->pid);
  }
  // A daemon is watched only now and then, and must keep one account throughout.
  for (const auto& [filesystem, pid] : daemons) {
    const Member* before = find_in(members_, pid);
    if (!members.contains(pid)) by_age.push_back(pid);
    Member& member =
        members.try_emplace(pid, Member{{kUnknownUser, process_tree_id(pid)}}).first->second;
    if (before) member.claimant = before->claimant;
  }

  std::map<Claimant, NetClient> known;
  for (const auto& [client, account] : accounts_) known[account.claimant] = client;
  const NetClient last_before = last_client_;
  std::set<NetClient> in_use;
  for (const Pid pid : by_age) {
    Member& member = members.at(pid);
    NetClient& client = known[member.claimant];
    if (client == 0) client = open(member.claimant);
    member.client = client;
    if (client != 0 && in_use.insert(client).second) accounts_.at(client).pid = pid;
  }
  std::erase_if(accounts_, [&](const auto& entry) { return !in_use.contains(entry.first); });
  for (const auto& [client, account] : accounts_)
    users_[client] = {account.claimant.user, frame.time};
  std::erase_if(users_,
                [&](const auto& one) { return one.second.second < frame.time - kLongestIdleFlow; });
  const bool has_new = last_client_ != last_before;
  if (has_new) divide(std::exchange(last_used_, {}));

  for (const auto& [pid, member] : members_) {
    if (!members.contains(pid)) remove_entry(clients_, pid);
  }
  for (const auto& [pid, member] : members) {
    const Member* before = find_in(members_, pid);
    if (!before || before->client != member.client)
      bpf_map_update_elem(bpf_map__fd(clients_), &pid, &member.client, BPF_ANY);
  }
  members_ = std::move(members);
  return has_new;
}

void NetAccounts::drop_inherited_flows(Frame& frame) const {
  RemoteCounters& remote = frame.node.remote;
  for (const ThreadSample& thread : frame.threads) {
    if (thread.started < frame.time - kLongestIdleFlow) continue;
    // A daemon's account is opened before its user is known.
    const auto is_its = [&](const auto& served) { return served.second == thread.pid; };
    if (std::ranges::any_of(remote.fuse_daemons, is_its)) continue;
    for (const auto& [id, seconds] : remote.seconds_waited_by(thread.tid)) {
      const PeerCounters* peer = find_in(remote.peers, id);
      const auto* user = peer ? find_in(users_, peer->client.value_or(0)) : nullptr;
      if (user && user->first != thread.user) remote.flows.erase({thread.tid, id});
    }
  }
}

void NetAccounts::divide_table(ws_table table, const std::map<NetClient, TableSizes>& used) {
  const TableBudget budget = kTableBudgets.at(table);
  std::map<Claimant, double> demands;
  std::map<UserId, double> newcomers;
  double free = budget.in_all;
  for (const auto& [client, account] : accounts_) {
    const auto held = static_cast<double>(value_in(used, client).at(table));
    free -= held;
    if (held > 0 || in_kernel(client).turned_away != account.turned_away_seen) {
      demands[account.claimant] = std::min(2 * held + kSparePlaces, budget.for_one);
    } else {
      ++newcomers[account.claimant.user];
    }
  }
  const auto shares = divide_fairly(budget.in_all, demands);
  const double for_newcomers = std::max(free, kShareForNewcomers * budget.in_all);
  for (const auto& [client, account] : accounts_) {
    const double* divided = find_in(shares, account.claimant);
    const double places =
        divided ? *divided
                : std::max(for_newcomers / newcomers.at(account.claimant.user), kSparePlaces);
    in_kernel(client).allowed[table] = static_cast<std::int32_t>(std::min(places, budget.for_one));
  }
}

void NetAccounts::divide(const std::map<NetClient, TableSizes>& used) {
  last_used_ = used;
  for (const ws_table table :
       {WS_TABLE_CONNECTIONS, WS_TABLE_FLOWS, WS_TABLE_PEERS, WS_TABLE_STANDOUTS}) {
    divide_table(table, used);
    set_used(0, table, value_in(used, NetClient{0}).at(table));
    for (const auto& [client, account] : accounts_)
      set_used(client, table, value_in(used, client).at(table));
  }
}

std::size_t NetAccounts::allowed(NetClient client, ws_table table) const {
  return is_open(client) ? static_cast<std::size_t>(in_kernel(client).allowed[table]) : 0;
}

void NetAccounts::set_used(NetClient client, ws_table table, std::size_t used) {
  if (is_open(client)) in_kernel(client).used[table] = static_cast<std::int32_t>(used);
}

void NetAccounts::turn_away(NetClient client, std::size_t times) {
  if (Account* account = find_in(accounts_, client)) account->turned_away_here += times;
}

std::map<Pid, std::uint64_t> NetAccounts::take_turned_away() {
  std::map<Pid, std::uint64_t> by_process;
  for (auto& [client, account] : accounts_) {
    const std::uint64_t total = in_kernel(client).turned_away;
    const std::uint64_t times = total - std::exchange(account.turned_away_seen, total) +
                                std::exchange(account.turned_away_here, 0);
    if (times > 0) by_process[account.pid] = times;
  }
  return by_process;
}

}  // namespace whystall
