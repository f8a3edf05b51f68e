#pragma once

#include <map>
#include <set>

#include "frame/frame.h"

namespace whystall {

using ClientId = int;

struct ClientTerms {
  // A client that only reads history is not live. Nothing more is watched for it; it just learns
  // which of the watched processes it selects.
  bool is_live = true;
  bool wants_cuda = true;
  bool forbids_probes = false;
};

// What the commands that use the agent have selected. It never touches the machine: their processes
// are found elsewhere (daemon/control/searches.h).
//
// The agent watches some processes by itself, its own. A client can make it watch more, which are
// borrowed. Children inherit either state, and own wins over borrowed. A client's family is what it
// selected, with the descendants. A borrowed process that is in no family is unwanted, and the
// sampler stops watching it.
class ClientSelections {
 public:
  // An owner's family has only that user's processes, and so has "all".
  void add(ClientId id, ClientTerms terms, bool wants_all, std::optional<UserId> owner = {});
  // These join its family at the next tick.
  void add_processes(ClientId id, std::set<Pid> pids);
  void remove(ClientId id) { clients_.erase(id); }
  // Of the clients that have this term.
  std::size_t count(bool ClientTerms::*term) const;
  bool any(bool ClientTerms::*term) const { return count(term) > 0; }
  // Whether one of them covers the process.
  bool any_for(Pid pid, bool ClientTerms::*term) const;

  // Of the watched processes, those that the agent would watch anyway.
  std::set<Pid> without_borrowed(std::set<Pid> watched) const;
  // Adds the clients' roots to the agent's own.
  void add_roots(const std::set<Pid>& watched, std::set<Pid>& roots);
  // Makes these borrowed. They get one tick in which to be found again before they are unwanted.
  void disown(const std::set<Pid>& pids);
  // Follows forks and exits.
  void follow(const Frame& frame);

  // With the time at which each started.
  const std::map<Pid, Nanos>& family_of(ClientId id) const { return clients_.at(id).family; }
  // Stays true for a while after the process has gone, since the analysis of a tick comes later.
  bool is_borrowed(Pid pid) const { return borrowed_at_.contains(pid); }
  bool has_borrowed() const { return !borrowed_at_.empty(); }
  std::set<Pid> unwanted() const;

 private:
  struct Client {
    ClientTerms terms;
    bool wants_all = false;
    std::optional<UserId> owner;
    std::set<Pid> joining;
    std::map<Pid, Nanos> family;
  };

  std::map<ClientId, Client> clients_;
  std::set<Pid> own_;  // kept only while anything is borrowed
  std::set<Pid> borrowed_;
  std::set<Pid> in_doubt_;  // disowned since the last tick
  std::map<Pid, Nanos> borrowed_at_;
};

}  // namespace whystall
