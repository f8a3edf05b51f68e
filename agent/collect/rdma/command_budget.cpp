#include "collect/rdma/command_budget.h"

namespace whystall {

Nanos CommandLedger::book(int commands, Nanos now) {
  Nanos granted = bookings_.empty() ? now : std::max(now, bookings_.back().first);
  for (; !bookings_.empty(); bookings_.pop_front()) {
    const auto [time, earlier] = bookings_.front();
    if (time + window_ > granted && booked_ + commands <= limit_) break;
    granted = std::max(granted, time + window_);
    booked_ -= earlier;
  }
  bookings_.emplace_back(granted, commands);
  booked_ += commands;
  return granted;
}

Nanos CommandBudget::book(Share share, int commands) const {
  return ledgers_.with([&](Ledgers& ledgers) {
    return (share == Share::idle ? ledgers.idle : ledgers.busy).book(commands, monotonic_now());
  });
}

}  // namespace whystall
