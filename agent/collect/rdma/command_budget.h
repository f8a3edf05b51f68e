#pragma once

#include <deque>

#include "base/background.h"

namespace whystall {

// So many commands in any stretch of time of one length. They are granted in the order of asking.
class CommandLedger {
 public:
  CommandLedger(int commands, Nanos window) : limit_(commands), window_(window) {}

  // Returns when the commands may be issued.
  Nanos book(int commands, Nanos now);

 private:
  int limit_;
  Nanos window_;
  std::deque<std::pair<Nanos, int>> bookings_;
  int booked_ = 0;
};

// The node's budget of commands to the firmware of its RDMA cards, which jobs need too, to set up
// their queues and memory. It is 2,000 a second, of which the idle ports together get under 100.
// Every thread that reads a card asks here first. Copies refer to the same budget.
class CommandBudget {
 public:
  enum class Share { idle, busy };

  // Returns when the commands may be issued.
  Nanos book(Share share, int commands) const;

 private:
  struct Ledgers {
    // With room for threads that wake late, and for a refresh that their reads did not outrun.
    CommandLedger idle{90, kSecond + 50 * kMillisecond};
    // The window is short, so that ports which ask too much are slowed evenly.
    CommandLedger busy{190, 100 * kMillisecond};
  };

  Shared<Ledgers> ledgers_;
};

}  // namespace whystall
