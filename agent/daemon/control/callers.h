#pragma once

#include <map>
#include <optional>

#include "base/allowance.h"
#include "collect/sampler.h"
#include "daemon/control/socket.h"
#include "frame/owner.h"

namespace whystall {

// Who is at the other end of a connection, by what the kernel says and never by what they send.
struct Caller {
  uid_t user = 0;
  std::optional<Owner> owner;  // empty for an operator, who may see the whole node
};

// Decides who is served. Anyone can be an owner, so owners have limits that operators do not.
class Reception {
 public:
  // `served` are the callers that have a place now.
  Result<Caller> admit(int connection, const ControlSocket& socket, const Sampler& sampler,
                       const std::vector<Caller>& served);
  // For an answer that took this much of the agent's loop.
  void charge(const Owner& owner, Nanos work);

 private:
  std::map<uid_t, Allowance> requests_;
};

}  // namespace whystall
