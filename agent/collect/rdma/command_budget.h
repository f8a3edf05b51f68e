#pragma once

#include <array>
#include <deque>

#include "base/background.h"

namespace whystall {

// So many commands in any stretch of time of one length. They are granted in the order of asking.
class CommandLedger {
 public:
  CommandLedger(int commands, Nanos window) : limit_(commands), window_(window) {}

  // Returns when the commands may be issued.
  Nanos book(int commands, Nanos now);
  // The same, but books them only if that is now.
  Nanos book_if_free(int commands, Nanos now);

 private:
  Nanos free_at(int commands, Nanos now) const;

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

  // Returns the commands' turn, in the order of asking.
  Nanos book(Share share, int commands, Nanos now) const;
  // To be asked at their turn, since readers that ran late may have used the same second. Returns
  // `now` if they may be issued, and else when to ask again.
  Nanos admit(Share share, int commands, Nanos now) const;

 private:
  // For each share. There is room for the time that a read takes, and for a refresh that it did not
  // outrun. The busy window is short, so that ports which ask too much are slowed evenly.
  struct Ledgers {
    std::array<CommandLedger, 2> turns{{{90, 1050 * kMillisecond}, {190, 100 * kMillisecond}}};
    std::array<CommandLedger, 2> issued{{{90, 1030 * kMillisecond}, {190, 95 * kMillisecond}}};
  };

  Shared<Ledgers> ledgers_;
};

}  // namespace whystall
