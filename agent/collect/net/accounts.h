// Whose connections are whose, and how much of each table of bpf/net/ they may use.
#pragma once

#include <array>
#include <map>
#include <span>

#include "base/shares.h"
#include "frame/frame.h"
#include "whystall/peers.h"

struct bpf_map;

namespace whystall {

using NetClient = std::uint32_t;  // see ws_account
using TableSizes = std::array<std::size_t, WS_TABLE_COUNT>;

class NetAccounts {
 public:
  NetAccounts(std::span<ws_account> accounts, const bpf_map* clients);

  // Gives an account to each job, outsider and daemon, and closes those of the ones that have gone.
  // Returns whether any is new.
  bool update(const Frame& frame, const std::map<Pid, Claimant>& claimants,
              const std::map<DeviceId, Pid>& daemons);

  // A flow outlives its thread by a few seconds, and by then another user's may have its number.
  void drop_inherited_flows(Frame& frame) const;

  // Sets every account's allowances from what they all use now.
  void divide(const std::map<NetClient, TableSizes>& used);

  std::size_t allowed(NetClient client, ws_table table) const;  // 0 if its account is closed
  const ws_account& of(NetClient client) const { return in_kernel(client); }
  void set_used(NetClient client, ws_table table, std::size_t used);
  void turn_away(NetClient client, std::size_t times);

  // How often each was turned away since the last call, under one of its processes.
  std::map<Pid, std::uint64_t> take_turned_away();

 private:
  struct Account {
    Claimant claimant;
    Pid pid = 0;  // its oldest process
    std::uint64_t turned_away_seen = 0;
    std::uint64_t turned_away_here = 0;
  };
  struct Member {
    Claimant claimant;
    NetClient client = 0;
  };

  ws_account& in_kernel(NetClient client) const { return kernel_[client % kernel_.size()]; }
  bool is_open(NetClient client) const { return client == 0 || accounts_.contains(client); }
  NetClient open(const Claimant& claimant);
  void divide_table(ws_table table, const std::map<NetClient, TableSizes>& used);

  std::span<ws_account> kernel_;
  const bpf_map* clients_;
  std::map<NetClient, Account> accounts_;
  std::map<Pid, Member> members_;
  std::map<NetClient, std::pair<UserId, Nanos>> users_;  // with when each was last open
  std::map<NetClient, TableSizes> last_used_;
  NetClient last_client_ = 0;
};

}  // namespace whystall
