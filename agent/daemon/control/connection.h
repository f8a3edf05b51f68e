#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/descriptor.h"
#include "store/messages.h"

namespace whystall {

// The agent's end of one command's connection. Nothing here ever waits.
class Connection {
 public:
  Connection(Descriptor socket, Nanos now);

  int descriptor() const { return socket_.get(); }

  // Takes what has arrived. The request is returned once, when it is whole.
  Result<std::optional<Block>> receive();
  // The command has said that it has seen enough, and awaits the last frame.
  bool is_leaving() const { return is_leaving_; }

  void send(SharedBlock block, Nanos now);
  // The connection is over once this has been sent.
  void send_last(Block block, Nanos now);
  void flush();

  bool has_sent_all() const { return outbox_.empty(); }
  bool has_said_all() const { return has_said_all_; }
  // Finished, broken, or stuck.
  bool is_over(Nanos now) const;

 private:
  Descriptor socket_;
  Nanos opened_;
  std::string received_;
  std::deque<std::pair<Nanos, SharedBlock>> outbox_;
  std::size_t sent_of_first_ = 0;
  bool has_request_ = false;
  bool is_leaving_ = false;
  bool has_said_all_ = false;
  bool is_broken_ = false;
};

}  // namespace whystall
