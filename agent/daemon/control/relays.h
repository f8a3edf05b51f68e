// Cuts the node's frames down to an owner's part, before they leave the agent.
//
// That takes far longer than passing them on, so one thread does it for all owners, away from the
// agent's loop. Each user has a share of that thread's time, and all of them together a cap.
#pragma once

#include "base/background.h"
#include "collect/jobs/client_selections.h"
#include "frame/owner.h"
#include "store/block.h"

namespace whystall {

// Nothing here ever waits.
class Relays {
 public:
  static Result<Relays> start();
  Relays(Relays&&) = default;
  Relays& operator=(Relays&&) = delete;
  ~Relays();

  // Blocks that are neither frames nor digests pass as they are, and in their order.
  void push(ClientId id, const Owner& owner, SharedBlock block);
  void remove(ClientId id);

  // Readable when a client has something to take.
  int descriptor() const;
  // For other threads to make it so.
  std::function<void()> bell() const;
  void silence_bell();
  // A relay goes on only once its blocks have been taken, so a slow client holds little memory.
  Result<std::vector<SharedBlock>> take(ClientId id);

 private:
  struct Desk;
  explicit Relays(std::shared_ptr<Desk> desk);

  std::shared_ptr<Desk> desk_;
  std::optional<Detached<>> thread_;  // started for the first owner
};

}  // namespace whystall
