// Finds the processes that clients have selected, away from the agent's loop.
//
// One thread searches for all of them, so no client can make the agent start more. Each search has
// a time limit, and the user who has had the least of that thread goes first.
#pragma once

#include <sys/types.h>

#include "base/background.h"
#include "collect/jobs/client_selections.h"
#include "collect/jobs/selector.h"

namespace whystall {

// Nothing here ever waits.
class Searches {
 public:
  struct Order {
    uid_t user = 0;
    Selection selection;
    // For a client that reads history: the processes to choose from. Its selection need not match,
    // since the job may have ended. Any other must match at first, and is then searched for again
    // now and then.
    std::optional<std::set<Pid>> among;
    std::optional<Owner> owner;
    std::set<Pid> owners_watched;
  };
  using Outcomes = std::map<ClientId, Result<Found>>;

  static Result<Searches> start(const Settings& settings);
  Searches(Searches&&) = default;
  Searches& operator=(Searches&&) = delete;
  ~Searches();

  void add(ClientId id, Order order);
  void remove(ClientId id);

  // Readable when a client's first search has ended.
  int descriptor() const;
  // What has been found since the last call. A first search fails if it is overdue.
  Outcomes take(Nanos now);

 private:
  struct Desk;
  explicit Searches(std::shared_ptr<Desk> desk);

  std::shared_ptr<Desk> desk_;
  Detached<> thread_;
};

}  // namespace whystall
